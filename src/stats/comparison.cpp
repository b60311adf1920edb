#include "stats/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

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

/// The amounts of one side's runs.
struct MeanAmount {
  double runs;
  Amount mean;
  double scatter = 0;  ///< The variance between the runs, beyond what sampling explains.

  explicit MeanAmount(const std::vector<Amount>& amounts) : runs(static_cast<double>(amounts.size())) {
    for (const Amount& amount : amounts) {
      mean.value += amount.value / runs;
      mean.piece += amount.piece / runs / runs;
    }
    for (const Amount& amount : amounts) scatter += ratio(std::pow(amount.value - mean.value, 2), runs - 1);
    scatter = std::max(scatter - variance() * runs, 0.0);
  }

  double variance() const { return mean.value * mean.piece; }
  /// How far the score interval for a count of pieces reaches below and above the mean.
  std::pair<double, double> reach(double z) const {
    const double shift = z * z * mean.piece / 2;
    const double half = std::sqrt(z * z * variance() + shift * shift);
    return {half - shift, half + shift};
  }
};

}  // namespace

void Difference::judge(double margin) {
  detectable = interval.half_width();
  verdict = interval.low > -margin && interval.high < margin ? Verdict::same : Verdict::undecided;
  if (interval.low > 0) verdict = Verdict::more;
  if (interval.high < 0) verdict = Verdict::less;
}

std::string_view name_of(Difference::Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames{"more", "less", "same", "undecided"};
  return kNames[static_cast<size_t>(verdict)];
}

std::vector<Difference> compare(const std::vector<Contest>& contests, double margin, double alpha) {
  std::vector<std::pair<Side, Side>> sides;
  sides.reserve(contests.size());
  for (const Contest& contest : contests) sides.emplace_back(Side(contest.before), Side(contest.after));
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
    difference.judge(margin);
    differences.push_back(difference);
  }
  return differences;
}

Amount amount_in(std::span<const double> bins) {
  const double sum = std::accumulate(bins.begin(), bins.end(), 0.0);
  std::vector<double> residuals;
  for (const double bin : bins) residuals.push_back(bin - ratio(sum, bins.size()));
  const SumVariance noise = variance_of_sum(residuals);
  const double widening = critical_value(0.05, noise.degrees_of_freedom) / kZ95;
  return {sum, ratio(noise.variance * widening * widening, sum)};
}

Difference compare_amounts(const std::vector<Amount>& before, const std::vector<Amount>& after, double least_noise,
                           double margin, double alpha) {
  const MeanAmount first(before);
  const MeanAmount second(after);
  const double seen = first.scatter / first.runs + second.scatter / second.runs;
  const double least = std::pow(least_noise * first.mean.value, 2) / first.runs +
                       std::pow(least_noise * second.mean.value, 2) / second.runs;
  const double between = std::max(seen, least);
  const double all = between + first.variance() + second.variance();
  const double z =
      critical_value(alpha, seen > 0 ? (first.runs + second.runs - 2) * std::pow(all / seen, 2) : INFINITY);
  const auto [first_below, first_above] = first.reach(z);
  const auto [second_below, second_above] = second.reach(z);
  const double runs = z * std::sqrt(between);
  Difference difference{first.mean.value, second.mean.value};
  difference.interval = {difference.change() - std::hypot(second_below, first_above, runs),
                         difference.change() + std::hypot(second_above, first_below, runs)};
  difference.judge(margin);
  return difference;
}

}  // namespace pmp
