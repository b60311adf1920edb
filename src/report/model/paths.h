#pragma once

#include <string>
#include <vector>

#include "report/model/summary.h"

namespace pmp {

/// The names from root to leaf of one of a summary's stacks. In a view by thread the thread is the root, and a stack
/// that did not reach its true end starts with "[truncated]".
std::vector<std::string> names_along(Summary& summary, const StackTotal& stack);

/// Whole numbers in proportion to `weights` that add up to `total`, by largest remainders.
std::vector<uint64_t> apportion(const std::vector<double>& weights, uint64_t total);

}  // namespace pmp
