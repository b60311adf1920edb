#include "stats/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.h"

namespace pmp {
namespace {

/// The runs of one side, pooled by their time.
struct Side {
  double share = 0;
  double samples = 0;
  double evenness = 0;  ///< The variance of the pooled share, if each run's is 1.
  double scatter = 0;   ///< Between the runs, beyond what sampling explains, times the degrees of freedom.
  double degrees_of_freedom = 0;

  explicit Side(const std::vector<Observation>& runs) : degrees_of_freedom(static_cast<double>(runs.size()) - 1) {
    double weight = 0;
    double mean = 0;
    for (const Observation& run : runs) weight += run.weight;
    double inverse = 0;
    for (const Observation& run : runs) {
      const double part = ratio(run.weight, weight);
      share += part * run.share;
      inverse += ratio(part * part, run.effective_samples);
      evenness += part * part;
      mean += ratio(run.share, runs.size());
    }
    samples = ratio(1, inverse);
    for (const Observation& run : runs) {
      scatter += std::pow(run.share - mean, 2) -
                 ratio(share * (1 - share), run.effective_samples) * ratio(degrees_of_freedom, runs.size());
    }
  }
};

double spread_of(const Side& before, const Side& after) {
  const double share = (before.share + after.share) / 2;
  return share * (1 - share);
}

/// The variance between runs, relative to p(1-p), over all functions. With a few runs a side, one function's runs
/// can agree by luck; this keeps that from passing for precision.
double common_run_noise(const std::vector<std::pair<Side, Side>>& sides) {
  double scatter = 0;
  double scale = 0;
  for (const auto& [before, after] : sides) {
    scatter += before.scatter + after.scatter;
    scale += std::pow(spread_of(before, after), 2) * (before.degrees_of_freedom + after.degrees_of_freedom);
  }
  return std::max(ratio(scatter, scale), 0.0);
}

}  // namespace

std::string_view name_of(Difference::Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames{"more", "less", "same", "undecided"};
  return kNames[static_cast<size_t>(verdict)];
}

std::vector<Difference> compare(const std::vector<Contest>& contests, double margin) {
  std::vector<std::pair<Side, Side>> sides;
  sides.reserve(contests.size());
  for (const Contest& contest : contests) sides.emplace_back(Side(contest.before), Side(contest.after));
  // Bonferroni, with a tenth in reserve for the error of the effective sample sizes.
  const double alpha = 0.045 / static_cast<double>(std::max<size_t>(contests.size(), 1));
  const double normal = critical_value(alpha, INFINITY);
  const double common = common_run_noise(sides);

  std::vector<Difference> differences;
  for (const auto& [before, after] : sides) {
    const double freedom = before.degrees_of_freedom + after.degrees_of_freedom;
    const double spread = spread_of(before, after);
    const double of_one_run = std::max(ratio(before.scatter + after.scatter, freedom), common * spread * spread);
    const double between = of_one_run * (before.evenness + after.evenness);
    const double within = ratio(spread, before.samples) + ratio(spread, after.samples);
    // Satterthwaite: the part of the variance that comes from the few runs makes the tails heavier.
    const double z = between > 0 ? critical_value(alpha, freedom * std::pow((between + within) / between, 2)) : normal;

    // Newcombe's interval, from Wilson's for each side.
    const Interval first = wilson(before.share, before.samples, z);
    const Interval second = wilson(after.share, after.samples, z);
    const double runs = z * std::sqrt(between);
    const double change = after.share - before.share;
    Difference difference{before.share, after.share};
    difference.interval = {
        std::max(change - std::hypot(after.share - second.low, first.high - before.share, runs), -1.0),
        std::min(change + std::hypot(second.high - after.share, before.share - first.low, runs), 1.0)};
    difference.detectable = difference.interval.half_width();
    if (difference.interval.low > -margin && difference.interval.high < margin)
      difference.verdict = Difference::Verdict::same;
    if (difference.interval.low > 0) difference.verdict = Difference::Verdict::more;
    if (difference.interval.high < 0) difference.verdict = Difference::Verdict::less;
    differences.push_back(difference);
  }
  return differences;
}

}  // namespace pmp
