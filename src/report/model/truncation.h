#pragma once

#include <string>
#include <utility>

#include "report/model/summary.h"

namespace pmp {

/// The commonest end of a truncated stack, and the module in which it came.
std::pair<StackEnd, std::string> main_truncation(const Summary& summary);
/// The same in words, such as "no unwind rule in libfoo.so".
std::string truncation_reason(const Summary& summary);
std::string describe(StackEnd end);

}  // namespace pmp
