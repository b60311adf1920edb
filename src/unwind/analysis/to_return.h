#pragma once

#include <vector>

#include "unwind/analysis/code.h"
#include "unwind/analysis/functions.h"
#include "unwind/rule.h"

namespace pmp {

/// Derives rules by running forward from `start` until the function returns: what the epilogue would do is the rule.
/// It needs no symbol and no prologue. The most trustworthy rule comes first.
std::vector<Rule> rules_to_return(Code& code, Functions& functions, CodePointer start, bool after_call);

}  // namespace pmp
