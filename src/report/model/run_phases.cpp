#include "report/model/run_phases.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "stats/phases.h"

namespace pmp {
namespace {

/// A function that may mark a phase.
struct Marker {
  std::string name;
  bool own = false;  ///< And it has a name.
  std::vector<Id> stacks;
  double share = 0;
  double depth = 0;  ///< On average.
  std::vector<double> bins;
};

/// The own functions of a stack and the library call that the last one makes. Without own code, all functions.
std::vector<Step> marking_steps(View& view, Id stack) {
  std::vector<Step> steps = view.all_steps(stack);
  const auto last_own = std::find_if(steps.rbegin(), steps.rend(), [](const Step& step) { return step.own; });
  if (last_own == steps.rend()) return steps;
  std::vector<Step> kept;
  std::ranges::copy_if(steps, std::back_inserter(kept), &Step::own);
  if (last_own != steps.rbegin()) kept.push_back(*last_own.base());
  return kept;
}

/// Those that are large enough to matter, with the ones that divide the samples most evenly first.
std::vector<Marker> find_markers(Summary& summary) {
  constexpr double kLeastShare = 0.005;
  // A view by file or by module joins the calls within each.
  std::optional<View> of_functions;
  if (ViewOptions options = summary.view.options(); options.by != ViewOptions::By::function) {
    options.by = ViewOptions::By::function;
    of_functions.emplace(summary.profile.catalog, std::move(options));
  }
  View& view = of_functions ? *of_functions : summary.view;
  std::map<Id, Marker> by_function;
  for (Id i = 0; i < summary.stacks.size(); ++i) {
    const double share = summary.stacks[i].weight / summary.weight;
    double depth = 0;
    for (const Step& step : marking_steps(view, summary.stacks[i].stack)) {
      // These two stand for no function of the catalog.
      const std::string& name = view.labels()[step.label].name;
      if (name == View::kNothingIncluded || name == View::kSystemCall) continue;
      Marker& marker = by_function[step.frame.function];
      ++depth;
      if (!marker.stacks.empty() && marker.stacks.back() == i) continue;
      marker.own = step.own && summary.profile.catalog.functions[step.frame.function].named;
      marker.stacks.push_back(i);
      marker.share += share;
      marker.depth += share * depth;
    }
  }
  std::vector<Marker> markers;
  for (auto& [function, marker] : by_function) {
    if (marker.share < kLeastShare) continue;
    marker.name = summary.view.own_code().short_name_of(function);
    if (marker.name.empty()) marker.name = summary.profile.catalog.functions[function].name;
    marker.depth /= marker.share;
    marker.bins = weights_of(summary, marker.stacks);
    markers.push_back(std::move(marker));
  }
  std::ranges::stable_sort(markers, {}, [](const Marker& marker) { return std::abs(marker.share - 0.5); });
  return markers;
}

/// A chain of calls has one series many times over, which would crowd out the others.
std::vector<std::vector<double>> distinct_series(const std::vector<Marker>& markers, double weight) {
  constexpr size_t kMostSeries = 8;
  constexpr double kLeastDistance = 0.03;
  std::vector<std::vector<double>> series;
  for (const Marker& marker : markers) {
    if (series.size() == kMostSeries) break;
    const auto is_alike = [&](const std::vector<double>& other) {
      return std::transform_reduce(other.begin(), other.end(), marker.bins.begin(), 0.0, std::plus(),
                                   [](double a, double b) { return std::abs(a - b); }) < kLeastDistance * weight;
    };
    if (std::ranges::any_of(series, is_alike)) continue;
    series.push_back(marker.bins);
  }
  return series;
}

/// The function that has gained most on the phases beside this one; of a chain of calls, the deepest.
std::string phase_name(const std::vector<Marker>& markers, const std::vector<double>& whole,
                       const std::vector<size_t>& edges, size_t phase) {
  constexpr double kLibraryHandicap = 0.5;
  constexpr double kNearlyAll = 0.85;
  // Decides for a phase that differs only by what it lacks.
  constexpr double kWeightOfSize = 0.05;
  const auto sum = [&](const std::vector<double>& bins, size_t number) {
    return std::accumulate(bins.begin() + static_cast<ptrdiff_t>(edges[number]),
                           bins.begin() + static_cast<ptrdiff_t>(edges[number + 1]), 0.0);
  };
  std::vector<double> scores;
  for (const Marker& marker : markers) {
    const auto share_in = [&](size_t number) { return ratio(sum(marker.bins, number), sum(whole, number)); };
    double beside = phase > 0 ? share_in(phase - 1) : 0;
    if (phase + 2 < edges.size()) beside = std::max(beside, share_in(phase + 1));
    const double score = std::max(share_in(phase) - beside, 0.0) + kWeightOfSize * share_in(phase);
    scores.push_back(score * (marker.own ? 1 : kLibraryHandicap));
  }
  const double best = std::ranges::max(scores);
  const Marker* chosen = nullptr;
  for (size_t i = 0; i < markers.size(); ++i) {
    if (scores[i] < kNearlyAll * best) continue;
    if (chosen == nullptr || std::pair(markers[i].own, markers[i].depth) > std::pair(chosen->own, chosen->depth))
      chosen = &markers[i];
  }
  return chosen == nullptr ? "" : chosen->name;
}

}  // namespace

void find_phases(Summary& summary) {
  if (!summary.profile.is_ordered() || summary.profile.facts.number(fact::kRuns) > 1 || summary.weight <= 0) return;
  const std::vector<Marker> markers = find_markers(summary);
  const std::vector<double>& whole = summary.bin_weights;
  const double samples = std::min(summary.independent, static_cast<double>(summary.sampled_ticks));
  std::vector<size_t> edges = find_change_points(distinct_series(markers, summary.weight), whole, samples);
  if (edges.empty()) return;
  for (const size_t bin : edges) {
    summary.changes.push_back(summary.from +
                              static_cast<Nanos>(ratio(bin, whole.size()) * static_cast<double>(summary.duration)));
  }
  edges.insert(edges.begin(), 0);
  edges.push_back(whole.size());
  for (size_t phase = 0; phase + 1 < edges.size(); ++phase)
    summary.phase_names.push_back(phase_name(markers, whole, edges, phase));
}

}  // namespace pmp
