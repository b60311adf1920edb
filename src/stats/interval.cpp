#include "stats/interval.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <vector>

namespace pmp {

Interval wilson(double share, double samples, double z) {
  if (samples <= 0) return {0, 1};
  share = std::clamp(share, 0.0, 1.0);
  const double k = z * z / samples;
  const double centre = (share + k / 2) / (1 + k);
  const double half = z * std::sqrt(share * (1 - share) / samples + k / (4 * samples)) / (1 + k);
  return {std::clamp(centre - half, 0.0, share), std::clamp(centre + half, share, 1.0)};
}

Interval allow_for(Interval interval, Doubts doubts) {
  const double seen = 1 - doubts.missing;
  return {std::max(interval.low - doubts.misplaced, 0.0) * seen,
          std::min(std::min(interval.high + doubts.misplaced, 1.0) * seen + doubts.missing, 1.0)};
}

double critical_value(double alpha, double degrees_of_freedom) {
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, Policy> t(std::clamp(degrees_of_freedom, 1.0, 1e9));
  return boost::math::quantile(boost::math::complement(t, alpha / 2));
}

SumVariance variance_of_sum(std::span<const double> series) {
  const size_t size = series.size();
  const auto count = static_cast<double>(size);
  const auto product = [&](size_t lag) {
    return std::inner_product(series.begin() + static_cast<ptrdiff_t>(lag), series.end(), series.begin(), 0.0);
  };
  if (size < 2) return {};
  const double squares = product(0);
  // Without a sign of correlation, adding up the noise of further lags would only widen the interval.
  if (product(1) <= squares / std::sqrt(count)) return {squares * count / (count - 1), count - 1};

  // Geyer's initial monotone sequence: pairs of lags, for as long as they are positive and falling.
  double sum = -squares;
  double previous = INFINITY;
  size_t lags = 0;
  for (; lags + 1 < size / 2; lags += 2) {
    previous = std::min(previous, product(lags) + product(lags + 1));
    if (previous <= 0) break;
    sum += 2 * previous;
  }
  // Taking out the mean has lowered each of the products that were added.
  const double width = std::clamp(2.0 * static_cast<double>(lags) - 1, 1.0, count / 2);
  return {std::max(sum, squares) * count / (count - width), count / width};
}

double effective_samples(std::span<const double> part, std::span<const double> whole, double limit) {
  const double total = std::accumulate(whole.begin(), whole.end(), 0.0);
  if (total <= 0) return 0;
  const double share = std::accumulate(part.begin(), part.end(), 0.0) / total;
  std::vector<double> residuals;
  double hit = 0;
  double missed = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (whole[i] <= 0) continue;
    residuals.push_back((part[i] - share * whole[i]) / total);
    hit += part[i] > 0 ? 1 : 0;
    missed += part[i] < whole[i] ? 1 : 0;
  }
  const SumVariance sum = variance_of_sum(residuals);
  if (sum.variance <= 0 || hit == 0 || missed == 0) return limit;
  const double widening = critical_value(0.05, sum.degrees_of_freedom) / kZ95;
  return std::clamp(share * (1 - share) / (sum.variance * widening * widening), std::min(1.0, limit), limit);
}

double run_effective_samples(std::span<const double> part, std::span<const double> whole, TickProductSums products,
                             double limit, bool use_bins) {
  constexpr size_t kFewestBins = 20;
  const double total = std::accumulate(whole.begin(), whole.end(), 0.0);
  if (total <= 0 || products.whole <= 0) return 0;
  const double share = std::accumulate(part.begin(), part.end(), 0.0) / total;
  if (share <= 0 || share >= 1 || products.part <= 0 || products.part >= products.whole)
    return std::min(total * total / products.whole, limit);
  // The squared residuals of the ticks add up to this if each tick is wholly in or out of the part, and else to less.
  double variance = (1 - share) * (1 - share) * products.part + share * share * (products.whole - products.part);
  if (use_bins && whole.size() >= kFewestBins) {
    double squares = 0;
    for (size_t i = 1; i < whole.size(); ++i)
      squares += std::pow(part[i] - part[i - 1] - share * (whole[i] - whole[i - 1]), 2);
    // Raised by its own standard error, or taking the smaller of the two would favour the runs in which it is too low.
    const auto bins = static_cast<double>(whole.size());
    variance = std::min(variance, squares / 2 * bins / (bins - 1) * (1 + std::sqrt(3 / bins)));
  }
  return variance <= 0 ? limit : std::min(share * (1 - share) * total * total / variance, limit);
}

bool is_clearly_larger(double first, double second, double samples) {
  const double difference = first - second;
  return samples > 0 &&
         difference > kZ95 * std::sqrt(std::max(first + second - difference * difference, 0.0) / samples);
}

double samples_needed(double share, double within) { return kZ95 * kZ95 * share * (1 - share) / (within * within); }

double smallest_difference(double share, double first_samples, double second_samples) {
  if (first_samples <= 0 || second_samples <= 0) return 1;
  return std::min(kZ95 * std::sqrt(share * (1 - share) * (1 / first_samples + 1 / second_samples)), 1.0);
}

}  // namespace pmp
