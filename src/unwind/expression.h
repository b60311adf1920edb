#pragma once

#include <optional>

#include "arch/arch.h"
#include "memory/stack_memory.h"
#include "unwind/rule.h"

namespace pmp {

/// Evaluates the DWARF expressions that occur in unwind tables: those of PLTs, signal frames and realigned stacks.
/// Nothing for any other operation, or when a register or a word of memory is not known.
std::optional<uint64_t> evaluate(const Expression& expression, const Arch& arch, const Registers& registers,
                                 uint64_t cfa, const StackMemory& memory);

}  // namespace pmp
