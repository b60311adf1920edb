#include "report/diff/diff.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "profile/merge.h"
#include "report/checks/codes.h"
#include "report/checks/warnings.h"
#include "report/diff/causes.h"

namespace pmp {
namespace {

// The 5% chance of any false change is shared out by Bonferroni's rule. The rest is in reserve, for the error of the
// effective sample sizes.
constexpr double kAlphaForScripts = 0.02;
constexpr double kAlphaForPeople = 0.01;
constexpr double kAlphaOfCpu = 0.002;
constexpr double kAlphaOfLengths = 0.002;

/// The edges of a phase are known to a bin of time, so the bins beside them are left out.
ViewOptions view_of_phase(const Summary& run, TimeRange range) {
  const Nanos bin = run.duration / static_cast<Nanos>(run.bin_weights.size());
  const Nanos cut = range.to - range.from > 8 * bin ? bin : 0;
  ViewOptions view = run.view.options();
  if (range.from > run.from) view.from = range.from + cut;
  if (range.to < run.from + run.duration) view.to = range.to - cut;
  return view;
}

/// With own code first, the library functions that only stand above it are of no interest.
void drop_library_callers(RunComparison& comparison) {
  if (std::ranges::none_of(comparison.lines, [](const DiffLine& line) { return line.label.own; })) return;
  std::erase_if(comparison.lines,
                [](const DiffLine& line) { return !line.label.own && line.self.before + line.self.after == 0; });
}

/// 0 unless a share has grown for sure, and not just because other code takes less time.
double sure_growth(const Difference& shares, const Difference& judged) {
  return shares.direction() > 0 && judged.direction() > 0 ? shares.change() : 0;
}

}  // namespace

double Diff::Side::weight_of(const Summary& run) const {
  return timed || run.profile.has_weights() ? run.seconds() : static_cast<double>(run.samples);
}

Diff::Diff(const std::vector<Profile>& before_runs, const std::vector<Profile>& after_runs,
           const ReportOptions& report_options, double margin)
    : options(report_options), same_within(margin) {
  options.view.by_name_only = true;
  options.view.split_threads = false;
  std::vector<const Profile*> profiles;
  for (const auto* runs : {&before_runs, &after_runs}) {
    Side& side = runs == &before_runs ? before : after;
    for (const Profile& profile : *runs) {
      profiles.push_back(&profile);
      require_same_mode(profiles);
      add_run(profile, side);
    }
    side.seconds /= static_cast<double>(runs->size());
  }
  std::vector<Summary*> all;
  for (Summary& summary : summaries) all.push_back(&summary);
  auto [first, second] = sets_of(all);
  RunComparison for_scripts(std::move(first), std::move(second));
  add_parts();

  // Own functions are few beside those of libraries, and have their own part. If the two views have the same rows,
  // they make the same tests, and so must agree.
  size_t tests = 0;
  for (const Part& part : parts) tests += part.tests();
  const bool same_rows = for_scripts.tests() == whole().tests() &&
                         std::ranges::equal(for_scripts.lines, whole().lines,
                                            [](const Line& a, const Line& b) { return a.label.name == b.label.name; });
  const double alpha = ratio(kAlphaForPeople + (same_rows ? kAlphaForScripts : 0), tests);
  const double cpu_alpha = ratio(kAlphaOfCpu, parts.size());

  for_scripts.judge(margin, same_rows ? alpha : ratio(kAlphaForScripts, for_scripts.tests()), cpu_alpha);
  lines = std::move(for_scripts.lines);
  for (Line& line : lines) {
    if (options.sort == ReportOptions::Sort::total) line.difference = line.total;
    detectable = std::max({detectable, line.self.detectable, line.total.detectable});
  }
  std::ranges::stable_sort(lines, std::greater(), [](const Line& line) {
    return std::tuple(line.is_change(), line.total.direction() != 0, std::abs(line.change()),
                      std::abs(line.total.change()));
  });

  for (Part& part : parts) {
    part.judge(margin, alpha, cpu_alpha);
    if (!options.flat || options.view.own) drop_library_callers(part);
    find_causes(part);
    if (same_phases_ && &part != &whole()) compare_length(part, ratio(kAlphaOfLengths, parts.size() - 1));
  }
  collect_findings();
  // Phases that were compared need no warning.
  if (parts.size() > 1) std::erase_if(warnings, [](const Warning& each) { return each.code == warning::kPhases; });
  for (Warning& warning : warnings_between({all.begin(), all.end()}, false)) warnings.push_back(std::move(warning));
}

void Diff::add_run(const Profile& profile, Side& side) {
  if (!profile.is_ordered()) check_view(profile, options);
  wall |= profile.is_wall();
  side.timed &= profile.is_timed();
  side.weights |= profile.has_weights();
  const Summary& summary = summaries.emplace_back(profile, options.view);
  if (summary.samples == 0) fail("{} has no samples to compare; record for longer, or widen the view", profile.source);
  side.sources.push_back(printable(profile.source));
  side.samples += summary.samples;
  side.effective += summary.effective;
  side.seconds += summary.seconds();
  for (Warning& warning : warnings_for(summary)) {
    const bool matters = warning.is_one_of({warning::kPhases, warning::kIncompleteRecording, warning::kSkippedLines}) ||
                         (warning.code == warning::kFewSamples && summary.samples < kFewestForReport);
    if (matters) warnings.push_back({warning.code, side.sources.back() + ": " + warning.message});
    const auto is_same = [&](const Warning& earlier) { return earlier.message == warning.message; };
    if (warning.code == warning::kImported && std::ranges::none_of(warnings, is_same)) warnings.push_back(warning);
  }
}

std::pair<RunSet, RunSet> Diff::sets_of(const std::vector<Summary*>& runs) const {
  std::pair<RunSet, RunSet> sets;
  for (size_t i = 0; i < runs.size(); ++i) {
    const bool is_before = i < before.sources.size();
    RunSet& set = is_before ? sets.first : sets.second;
    set.runs.push_back(runs[i]);
    set.weights.push_back((is_before ? before : after).weight_of(*runs[i]));
  }
  return sets;
}

void Diff::add_parts() {
  const auto add = [this](const std::vector<Summary*>& runs) -> Part& {
    auto [first, second] = sets_of(runs);
    return parts.emplace_back(std::move(first), std::move(second));
  };
  std::vector<Summary*> wholes;
  for (const Summary& summary : summaries)
    wholes.push_back(&part_summaries_.emplace_back(summary, options.view_for_people()));
  add(wholes);
  for (const Summary* run : wholes) parts.front().ranges.push_back({run->from, run->from + run->duration});

  PhaseMatch match = match_phases(wholes);
  lone_phases = std::move(match.lone);
  same_phases_ = match.one_to_one;
  for (MatchedPhase& phase : match.matched) {
    std::vector<Summary*> runs;
    for (size_t i = 0; i < wholes.size(); ++i)
      runs.push_back(&part_summaries_.emplace_back(wholes[i]->profile, view_of_phase(*wholes[i], phase.ranges[i])));
    if (std::ranges::any_of(runs, [](const Summary* run) { return run->samples == 0; })) continue;
    Part& part = add(runs);
    part.phase = std::move(phase.name);
    part.ranges = std::move(phase.ranges);
    part.share_before = ratio(part.before.seconds(), before.seconds);
    part.share_after = ratio(part.after.seconds(), after.seconds);
  }
}

/// A function that has a phase to itself keeps its share of that phase, however slow it gets.
void Diff::compare_length(Part& part, double alpha) const {
  constexpr double kLeastLengthNoise = 0.07;
  constexpr double kLeastFactor = 1.25;
  if (!part.ran_to_end() || options.view.from > 0 || options.view.to != kNever) return;
  // Phases that come again are the bursts of a steady workload, and their lengths are a matter of chance.
  if (std::ranges::count(parts, part.phase, &Part::phase) > 1) return;
  const auto lengths_of = [](const RunSet& side) {
    std::vector<Amount> lengths;
    for (const Summary* run : side.runs) lengths.push_back({run->seconds(), ratio(run->seconds(), run->independent)});
    return lengths;
  };
  Difference length = compare_amounts(lengths_of(part.before), lengths_of(part.after), kLeastLengthNoise,
                                      same_within * before.seconds, alpha);
  // A loaded machine changes either the CPU time or the time on the clock, and a larger input changes all phases.
  const auto agrees = [&](double first, double second) {
    return length.direction() > 0 ? second >= kLeastFactor * first : first >= kLeastFactor * second;
  };
  const auto odds = [](double share) { return ratio(share, 1 - share); };
  if (length.direction() != 0 && !(agrees(part.before.duration(), part.after.duration()) &&
                                   agrees(odds(part.share_before), odds(part.share_after))))
    return;
  part.length = length;
}

void Diff::collect_findings() {
  for (const Part& part : parts) {
    const size_t first = findings.size();
    for (const Line& line : part.lines) {
      if (!line.is_cause()) continue;
      // A change in time is a fraction of the time before already.
      const bool by_share = part.basis == RunComparison::Basis::share;
      const double size = by_share ? std::max(part.share_before, part.share_after) : part.share_before;
      findings.push_back({&part, &line, rank_of(line.judged()) * size});
    }
    if (!part.length || part.length->direction() == 0) continue;
    const bool is_explained = findings.size() > first && part.basis != RunComparison::Basis::share;
    if (!is_explained) findings.push_back({&part, nullptr, rank_of(*part.length) / before.seconds});
  }
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.line == nullptr || finding.line->label.own, finding.rank);
  });
  // A function is named once, where its change is largest.
  std::vector<Finding> distinct;
  for (const Finding& finding : findings) {
    const auto is_same = [&](const Finding& other) {
      return finding.line != nullptr && other.line != nullptr && finding.line->label.name == other.line->label.name;
    };
    if (std::ranges::none_of(distinct, is_same)) distinct.push_back(finding);
  }
  findings = std::move(distinct);
}

std::optional<Diff::Finding> Diff::nearest_to_a_change() const {
  constexpr double kNear = 0.7;
  std::optional<Finding> nearest;
  for (const Part& part : parts) {
    for (const Line& line : part.lines) {
      const Difference& self = line.judged_self;
      const double needed = self.change() > 0 ? self.change() - self.interval.low : self.interval.high - self.change();
      const double rank = rank_of(self) * part.share_before;
      if (std::abs(self.change()) >= std::max(kNear * needed, same_within) && (!nearest || rank > nearest->rank))
        nearest = {&part, &line, rank};
    }
  }
  return nearest;
}

bool Diff::has_any_change() const {
  const auto has_changed = [](const Line& line) {
    return line.self.direction() != 0 || line.total.direction() != 0 || line.judged().direction() != 0;
  };
  return !findings.empty() || std::ranges::any_of(lines, has_changed) ||
         std::ranges::any_of(parts, [&](const Part& part) {
           return (part.cpu && part.cpu->direction() != 0) || std::ranges::any_of(part.lines, has_changed);
         });
}

std::vector<Diff::Growth> Diff::grown_by(double threshold) const {
  std::vector<Growth> causes;
  std::vector<Growth> others;
  const auto check = [&](const Line& line, const Part& part, std::vector<Growth>& list) {
    // After a fix, a loop that sleeps between its rounds makes more of them, and so all its other work grows.
    if (part.basis == RunComparison::Basis::time_per_second && part.cpu && part.cpu->direction() < 0) return;
    const double change =
        std::max(sure_growth(line.self, line.judged_self), sure_growth(line.total, line.judged_total)) *
        part.share_after;
    const auto is_same = [&](const Growth& other) { return other.label.name == line.label.name; };
    if (change > threshold && std::ranges::none_of(list, is_same)) list.push_back({line.label, part.phase, change});
  };
  for (const Part& part : parts) {
    for (const Line& line : part.lines) check(line, part, line.is_cause() ? causes : others);
    const double change = part.share_after - part.share_before;
    if (part.length && part.length->direction() > 0 && change > threshold)
      others.push_back({{"the phase of " + part.phase}, "", change});
  }
  if (!causes.empty()) return causes;
  if (!others.empty()) return others;
  for (const Line& line : lines) check(line, whole(), others);
  return others;
}

}  // namespace pmp
