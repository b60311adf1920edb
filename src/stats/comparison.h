#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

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

  double change() const { return after - before; }
  /// 1 for "more", -1 for "less", and otherwise 0.
  int direction() const { return (verdict == Verdict::more ? 1 : 0) - (verdict == Verdict::less ? 1 : 0); }
  /// Sets `detectable` and `verdict` from the interval. "Same" means that all of it is within ±`margin`.
  void judge(double margin);
};

std::string_view name_of(Difference::Verdict verdict);

/// The differences in shares. `alpha` is each one's chance of a false "more" or "less".
std::vector<Difference> compare(const std::vector<Contest>& contests, double margin, double alpha);

/// An amount of time in one run. Unlike a share, it does not depend on what the rest of the program does.
struct Amount {
  double value = 0;
  /// Its variance divided by its value: the size of the independent pieces in which it comes.
  double piece = 0;
};

/// The sum of the weights in some bins of time.
Amount amount_in(std::span<const double> bins);

/// The difference between the means of two sets of runs. The speed and the load of a machine vary, which one run can't
/// show, so runs are taken to have a standard deviation of at least `least_noise` times their value.
Difference compare_amounts(const std::vector<Amount>& before, const std::vector<Amount>& after, double least_noise,
                           double margin, double alpha);

}  // namespace pmp
