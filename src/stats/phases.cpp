#include "stats/phases.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/clock.h"
#include "stats/interval.h"

namespace pmp {
namespace {

constexpr size_t kMostChanges = 7;
constexpr double kShortestPhase = 0.04;
constexpr double kFewestSamples = 20;
/// A smaller shift of a share is not worth a phase, however sure it is.
constexpr double kSmallestShift = 0.1;
/// The chance of a false change in any function, before allowing for the search over all places.
constexpr double kAlpha = 1.2e-5;
/// It is shared out among at least this many functions, since in a small program they all move together.
constexpr size_t kFewestSeries = 3;

/// The share of one function over any stretch of bins.
class Series {
 public:
  Series(const std::vector<double>& part, const std::vector<double>& whole) : part_(part), whole_(whole) {
    std::partial_sum(part.begin(), part.end(), std::back_inserter(part_before_));
    std::partial_sum(whole.begin(), whole.end(), std::back_inserter(whole_before_));
  }

  double weight(size_t from, size_t to) const { return whole_before_[to] - whole_before_[from]; }
  double share(size_t from, size_t to) const { return ratio(part_before_[to] - part_before_[from], weight(from, to)); }
  double shift(size_t from, size_t at, size_t to) const { return std::abs(share(from, at) - share(at, to)); }
  /// How much of the squared error a change at `at` explains.
  double gain(size_t from, size_t at, size_t to) const {
    return std::pow(shift(from, at, to), 2) * ratio(weight(from, at) * weight(at, to), weight(from, to));
  }

  /// The noise that is left when each phase has its own share, for one unit of weight.
  SumVariance noise(const std::vector<size_t>& edges) const {
    std::vector<double> residuals;
    for (size_t phase = 0; phase + 1 < edges.size(); ++phase) {
      const double own = share(edges[phase], edges[phase + 1]);
      for (size_t i = edges[phase]; i < edges[phase + 1]; ++i) {
        if (whole_[i] > 0) residuals.push_back(part_[i] - own * whole_[i]);
      }
    }
    SumVariance sum = variance_of_sum(residuals);
    sum.variance /= weight(0, whole_.size());
    return sum;
  }

 private:
  const std::vector<double>& part_;
  const std::vector<double>& whole_;
  std::vector<double> part_before_{0};
  std::vector<double> whole_before_{0};
};

class Segmentation {
 public:
  Segmentation(const std::vector<std::vector<double>>& parts, const std::vector<double>& whole, double samples)
      : edges_{0, whole.size()} {
    for (const std::vector<double>& part : parts) series_.emplace_back(part, whole);
    sample_weight_ = series_[0].weight(0, whole.size()) / samples;
    shortest_ = std::max(kShortestPhase * samples, kFewestSamples) * sample_weight_;
  }

  /// Splits too eagerly, and then takes back what the noise explains. The other way round, a second change that has
  /// not been found yet would count as noise and hide the first.
  std::vector<size_t> run() {
    while (edges_.size() < kMostChanges + 2 && split()) {
    }
    while (edges_.size() > 2 && drop_weakest()) {
    }
    return {edges_.begin() + 1, edges_.end() - 1};
  }

 private:
  std::pair<double, size_t> best_split(size_t from, size_t to) const {
    std::pair<double, size_t> best{0, 0};
    for (size_t at = from + 1; at < to; ++at) {
      if (std::min(series_[0].weight(from, at), series_[0].weight(at, to)) < shortest_) continue;
      double gain = 0;
      for (const Series& series : series_) gain += series.gain(from, at, to);
      best = std::max(best, {gain, at});
    }
    return best;
  }

  bool split() {
    std::pair<double, size_t> best{0, 0};
    for (size_t i = 0; i + 1 < edges_.size(); ++i) best = std::max(best, best_split(edges_[i], edges_[i + 1]));
    if (best.second == 0) return false;
    edges_.insert(std::upper_bound(edges_.begin(), edges_.end(), best.second), best.second);
    return true;
  }

  bool drop_weakest() {
    for (size_t i = 1; i + 1 < edges_.size(); ++i) {
      if (const size_t at = best_split(edges_[i - 1], edges_[i + 1]).second; at != 0) edges_[i] = at;
    }
    const double alpha = ratio(kAlpha, std::max(series_.size(), kFewestSeries));
    std::vector<double> strengths(edges_.size() - 2);
    for (const Series& series : series_) {
      const SumVariance noise = series.noise(edges_);
      // The edges were put where they lower the noise most, so its estimate is less sure than it looks.
      const double needed = critical_value(alpha, noise.degrees_of_freedom / 3);
      for (size_t i = 0; i < strengths.size(); ++i) {
        if (series.shift(edges_[i], edges_[i + 1], edges_[i + 2]) < kSmallestShift) continue;
        const double share = series.share(edges_[i], edges_[i + 2]);
        const double variance = std::max(noise.variance, share * (1 - share) * sample_weight_);
        strengths[i] =
            std::max(strengths[i], std::sqrt(series.gain(edges_[i], edges_[i + 1], edges_[i + 2]) / variance) / needed);
      }
    }
    const auto weakest = std::min_element(strengths.begin(), strengths.end());
    if (*weakest >= 1) return false;
    edges_.erase(edges_.begin() + 1 + (weakest - strengths.begin()));
    return true;
  }

  std::vector<Series> series_;
  std::vector<size_t> edges_;
  double sample_weight_ = 0;
  double shortest_ = 0;
};

}  // namespace

std::vector<size_t> find_change_points(const std::vector<std::vector<double>>& parts, const std::vector<double>& whole,
                                       double samples) {
  if (parts.empty() || samples < 2 * kFewestSamples) return {};
  return Segmentation(parts, whole, samples).run();
}

}  // namespace pmp
