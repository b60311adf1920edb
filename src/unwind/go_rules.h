#pragma once

#include <vector>

#include "image/go_table.h"
#include "unwind/analysis/code.h"
#include "unwind/rule.h"

namespace pmp {

/// Whether a function that reads the clock may be on the system stack at `pc`, with its own stack pointer set aside.
bool go_has_saved_sp(const GoTable::Entry& entry, CodePointer pc, Code& code);
/// It leads nowhere for a function that has switched to the system stack.
Rule go_rule(const GoTable::Entry& entry, const Arch& arch, bool has_switched);
/// The way back from there, if the function is one that switches.
std::vector<Rule> go_switch_rules(const GoTable& table, const GoTable::Entry& entry, const Arch& arch);
/// GoThread::current_offset, which differs between versions of Go. 0 if this is not Go's runtime.
uint32_t go_current_offset(const GoTable& table, Code& code);

}  // namespace pmp
