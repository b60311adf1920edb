#pragma once

#include <vector>

#include "unwind/analysis/code.h"
#include "unwind/analysis/functions.h"
#include "unwind/rule.h"

namespace pmp {

/// Derives rules by running forward from `start` until the function returns: what the epilogue would do is the rule.
/// It needs no symbol and no prologue. `known`, if there is one, is a trace of the function that did not reach `start`.
/// The most trustworthy rule comes first.
std::vector<Rule> rules_to_return(Code& code, Functions& functions, const Trace* known, CodePointer start,
                                  bool after_call);

}  // namespace pmp
