#pragma once

#include <string_view>
#include <vector>

#include <cstdint>
#include "stats/interval.h"

namespace pmp {

/// One function in one run.
struct Observation {
  double share = 0;
  double effective_samples = 0;
  double weight = 1;  ///< Of the whole run.
};

/// One function in all runs.
struct Contest {
  std::vector<Observation> before;
  std::vector<Observation> after;
};

struct Difference {
  enum class Verdict : uint8_t { more, less, same, undecided };

  double before = 0;
  double after = 0;
  Interval interval;
  /// How far from 0 the difference would have had to be to count.
  double detectable = 1;
  Verdict verdict = Verdict::undecided;
};

std::string_view name_of(Difference::Verdict verdict);

/// Intervals for all differences that hold together with 95%: the chance of any false "more" or "less" is at most
/// 5%, however many functions there are. "Same" means that the whole interval is within ±`margin`.
std::vector<Difference> compare(const std::vector<Contest>& contests, double margin);

}  // namespace pmp
