#include "report/diff/phase_match.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace pmp {
namespace {

/// Phases that are less alike are different work.
constexpr double kLeastLikeness = 0.5;

struct PhaseContent {
  TimeRange range;
  std::string name;
  double weight = 0;
  std::map<std::string, double> selves;
};

std::vector<PhaseContent> contents_of(Summary& run) {
  std::vector<PhaseContent> phases(run.changes.size() + 1);
  for (size_t i = 0; i < phases.size(); ++i) {
    phases[i].range = {i == 0 ? run.from : run.changes[i - 1],
                       i == run.changes.size() ? run.from + run.duration : run.changes[i]};
    if (i < run.phase_names.size()) phases[i].name = run.phase_names[i];
  }
  const double bin_length = ratio(run.duration, run.bin_weights.size());
  for (size_t i = 0; i < run.stacks.size(); ++i) {
    const Id leaf = run.view.path(run.stacks[i].stack).back();
    for (const auto& [bin, weight] : run.stack_series[i]) {
      const Nanos time = run.from + static_cast<Nanos>((bin + 0.5) * bin_length);
      PhaseContent& phase =
          phases[static_cast<size_t>(std::ranges::upper_bound(run.changes, time) - run.changes.begin())];
      phase.selves[run.view.labels()[leaf].name] += weight;
      phase.weight += weight;
    }
  }
  return phases;
}

/// Bhattacharyya's coefficient: 1 for equal shares, and 0 without a function in common.
double likeness(const PhaseContent& first, const PhaseContent& second) {
  double sum = 0;
  for (const auto& [name, weight] : first.selves) {
    if (const auto other = second.selves.find(name); other != second.selves.end())
      sum += std::sqrt(ratio(weight, first.weight) * ratio(other->second, second.weight));
  }
  return sum;
}

/// For each of `phases`, its counterpart in `reference`, if it has one. The order is kept.
std::vector<std::optional<size_t>> align(const std::vector<PhaseContent>& phases,
                                         const std::vector<PhaseContent>& reference) {
  struct Alignment {
    double score = 0;
    std::vector<std::optional<size_t>> counterparts;
  };
  // The best alignment so far that goes no further than each phase of the reference.
  std::vector<Alignment> best(reference.size());
  for (const PhaseContent& phase : phases) {
    for (size_t i = 0; i < reference.size(); ++i) {
      const double alike = likeness(phase, reference[i]);
      best[i].counterparts.push_back(alike >= kLeastLikeness ? std::optional(i) : std::nullopt);
      best[i].score += alike >= kLeastLikeness ? alike * phase.weight : 0;
      if (i > 0 && best[i - 1].score > best[i].score) best[i] = best[i - 1];
    }
  }
  return best.back().counterparts;
}

}  // namespace

PhaseMatch match_phases(const std::vector<Summary*>& runs) {
  if (std::ranges::all_of(runs, [](const Summary* run) { return run->changes.empty(); }) ||
      !std::ranges::all_of(runs, [](const Summary* run) { return run->profile.is_ordered(); }))
    return {};
  std::vector<std::vector<PhaseContent>> contents;
  contents.reserve(runs.size());
  for (Summary* run : runs) contents.push_back(contents_of(*run));
  const auto& reference = *std::ranges::min_element(contents, {}, &std::vector<PhaseContent>::size);
  std::vector<std::vector<std::optional<size_t>>> counterparts;
  counterparts.reserve(runs.size());
  for (const auto& phases : contents) counterparts.push_back(align(phases, reference));

  PhaseMatch match;
  for (size_t wanted = 0; wanted < reference.size(); ++wanted) {
    MatchedPhase phase{reference[wanted].name};
    bool is_whole = true;
    for (size_t run = 0; run < runs.size(); ++run) {
      std::optional<TimeRange> range;
      for (size_t i = 0; i < contents[run].size(); ++i) {
        if (counterparts[run][i] != wanted) continue;
        const PhaseContent& part = contents[run][i];
        range = {range ? range->from : part.range.from, part.range.to};
        if (phase.name.empty()) phase.name = part.name;
      }
      if (!range) break;
      phase.ranges.push_back(*range);
      is_whole &= range->to - range->from == runs[run]->duration;
    }
    if (is_whole && phase.ranges.size() == runs.size()) return {};
    if (phase.ranges.size() == runs.size()) match.matched.push_back(std::move(phase));
  }
  match.one_to_one = true;
  for (size_t run = 0; run < runs.size(); ++run) {
    match.one_to_one &= contents[run].size() == match.matched.size();
    for (const PhaseContent& phase : contents[run]) {
      const auto covers = [&](const MatchedPhase& matched) {
        return matched.ranges[run].from <= phase.range.from && phase.range.to <= matched.ranges[run].to;
      };
      if (!phase.name.empty() && std::ranges::none_of(match.matched, covers))
        match.lone.push_back({phase.name, run, phase.range});
    }
  }
  return match;
}

}  // namespace pmp
