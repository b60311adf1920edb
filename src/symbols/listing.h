#pragma once

#include <vector>

#include "unwind/analysis/code.h"

namespace pmp {

struct ListedInstruction {
  CodePointer address = 0;
  Instruction instruction;  ///< In an IT block, its condition is kSomeCondition.
};

/// A function's instructions in the order of their addresses, without the literals and tables among them.
std::vector<ListedInstruction> list_instructions(Code& code, const SymbolTable::Symbol& function);

}  // namespace pmp
