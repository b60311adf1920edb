#pragma once

#include "unwind/module_rules.h"

// What the instructions say about a place for a breakpoint.

namespace pmp {

bool jumps_to_own_start(Code& code, const SymbolTable::Symbol& function);
/// Whether the bytes behind a call are sure to be an instruction of the caller. After a call that does not return,
/// they can be data or the next function.
bool is_instruction_after_call(ModuleRules& rules, CodePointer return_address);

}  // namespace pmp
