#pragma once

#include <cstddef>
#include <vector>

namespace pmp {

/// Finds where a run changes what it does.
///
/// `parts` has, for each of a few large functions, its weight in each bin of time; `whole` has all weight, and
/// `samples` is their number. Gives the bins at which a new phase begins. Bursts that come and go are not phases.
std::vector<size_t> find_change_points(const std::vector<std::vector<double>>& parts, const std::vector<double>& whole,
                                       double samples);

}  // namespace pmp
