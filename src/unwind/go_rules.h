#pragma once

#include "image/go_table.h"
#include "unwind/rule.h"

namespace pmp {

/// The rule for a frame of Go code. It leads nowhere where the runtime has switched stacks.
Rule go_rule(const GoTable::Entry& entry, const Arch& arch, bool in_call);

}  // namespace pmp
