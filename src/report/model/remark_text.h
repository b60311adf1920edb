#pragma once

#include <string>
#include <vector>

#include "run/facts.h"

namespace pmp {

std::string describe_remark(const Remark& remark);
/// The remarks under one fact, in words.
std::vector<std::string> describe_remarks(const Facts& facts, Fact<Remark> fact);

/// Why the stop method was used.
std::string describe_stop_reason(const Facts& facts);

}  // namespace pmp
