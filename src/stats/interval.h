#pragma once

#include <span>

namespace pmp {

/// The normal quantile of a two-sided 95% interval.
constexpr double kZ95 = 1.959963984540054;

struct Interval {
  double low = 0;
  double high = 1;

  double half_width() const { return (high - low) / 2; }
};

/// Wilson's score interval for a share of `samples` independent samples.
Interval wilson(double share, double samples, double z = kZ95);

/// What the samples of a run are known to lack.
struct Doubts {
  /// The share of all time that no sample stands for. Any part of it may belong to any row.
  double missing = 0;
  /// The share of the samples that may be in the wrong row.
  double misplaced = 0;
};
Interval allow_for(Interval interval, Doubts doubts);

/// The two-sided quantile that leaves `alpha` outside, of Student's t. Infinite degrees of freedom give the normal's.
double critical_value(double alpha, double degrees_of_freedom);

/// The variance of the sum of a series whose mean is 0, allowing for correlation between neighbours.
struct SumVariance {
  double variance = 0;
  double degrees_of_freedom = 1;
};
SumVariance variance_of_sum(std::span<const double> series);

/// The number of independent samples that a share is worth.
///
/// The run is cut into bins of time: `part` is the weight that the share counts in each, `whole` is all weight.
/// Samples of the same tick fall into the same bin, so threads in lockstep and reused stacks need no more care than
/// correlation in time. The result is at most `limit`, and is lowered where the bins say little about the variance.
double effective_samples(std::span<const double> part, std::span<const double> whole, double limit);

/// Over samples: each one's weight, times that of all samples of its tick.
struct TickProductSums {
  double part = 0;
  double whole = 0;
};

/// The number of independent samples that a share is worth as an estimate for this run alone, at most `limit`.
///
/// Each tick falls at a random place in its own slot, so ticks err independently however the program drifts. Two
/// estimates of the variance follow, and neither is too low on average, so the smaller is used. One takes each tick
/// for a single draw from the whole run, whatever the number of its threads. The other goes by the differences between
/// neighbouring bins, and so sees that a thread that sleeps for long adds no error. `use_bins` says whether the
/// share has enough samples for that.
double run_effective_samples(std::span<const double> part, std::span<const double> whole, TickProductSums products,
                             double limit, bool use_bins);

/// Whether the data show that the first of two shares of the same samples is the larger.
bool is_clearly_larger(double first, double second, double samples);

/// How many independent samples give a 95% interval of ±`within` around `share`.
double samples_needed(double share, double within);
/// The smallest change in `share` that two runs of these sizes would show as real.
double smallest_difference(double share, double first_samples, double second_samples);

}  // namespace pmp
