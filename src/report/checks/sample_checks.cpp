// Whether the samples are many and independent enough to support the shares.

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "report/checks/checks.h"

namespace pmp {
namespace {

/// A row this large needs enough samples. Smaller ones are the long tail that every real program has.
constexpr double kLargeShare = 0.05;
/// Samples that are worth this many times fewer are called correlated.
constexpr double kCorrelated = 3;

/// For ±5 points around any share.
double samples_for_rough_shares() { return samples_needed(0.5, 0.05); }

/// How much longer the run would have to be to have `wanted` effective samples.
std::string time_to_reach(const Summary& summary, double wanted) {
  const double seconds = to_seconds(summary.duration) * (wanted / summary.effective - 1);
  return format_seconds(std::max(std::ceil(seconds), 1.0));
}

/// The run consists of a few long stretches that differ, whether or not they have edges that make them phases. Its
/// effective samples then count the stretches, and need not grow with its length.
bool is_unsteady(const Summary& summary) {
  constexpr double kFewStretches = 10;
  const double apart_in_time = std::min(summary.independent, static_cast<double>(summary.sampled_ticks));
  return !summary.changes.empty() || summary.effective < std::min(kFewStretches, apart_in_time / kCorrelated);
}

/// What to do for `goal`, which takes `wanted` effective samples.
std::string advice_for(const Summary& summary, std::string_view goal, double wanted) {
  if (!is_unsteady(summary))
    return fmt::format("To know {}, sample for {} more.", goal, time_to_reach(summary, wanted));
  return "The program changes over the run, so more time may not help: raise --rate, and choose a steady part with "
         "--from and --to.";
}

}  // namespace

void check_imported_count(const Summary& summary, WarningList& warnings) {
  if (summary.profile.is_ordered()) return;
  if (summary.samples < kFewestForReport && !summary.profile.has_weights()) {
    warnings.add(warning::kFewSamples, "Only {}, so shares are rough. To know each within ±5 points, collect {}.",
                 plural(summary.samples, "sample"), std::ceil(samples_for_rough_shares()));
  }
}

void check_sample_count(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  if (summary.samples == 0 && facts.has(fact::kEnding)) {
    return warnings.add(warning::kFewSamples,
                        "There are no samples: the target {} before one was taken. Give it more work, or raise --rate.",
                        facts.text(fact::kEnding));
  }
  if (summary.samples == 0) {
    return warnings.add(warning::kFewSamples,
                        "There are no samples. Sample for longer or at a higher --rate, while the target is busy.");
  }
  if (summary.samples < kFewestForRanking) {
    return warnings.add(warning::kFewSamples, "Only {}, too few to rank anything. {}",
                        plural(summary.samples, "sample"),
                        advice_for(summary, "each share within ±5 points", samples_for_rough_shares()));
  }
  uint64_t rare = 0;
  double top = 0;
  for (const Row& row : summary.rows) {
    if (row.self.share < kLargeShare || !row.total.is_rough()) continue;
    ++rare;
    top = std::max(top, row.self.share);
  }
  if (rare > 0) {
    const std::string goal = fmt::format("a {:.2g}% share within ±{}", top * 100, format_points(top / 3, 1));
    warnings.add(warning::kFewSamples, "{} with a large share {} under {} samples. {}",
                 plural(rare, summary.view.options().by == ViewOptions::By::function ? "function" : "row"),
                 rare == 1 ? "has" : "have", kFewestForShare, advice_for(summary, goal, samples_needed(top, top / 3)));
  } else if (summary.samples < kFewestForReport) {
    warnings.add(warning::kFewSamples, "Only {}, so shares are rough. {}", plural(summary.samples, "sample"),
                 advice_for(summary, "each within ±5 points", samples_for_rough_shares()));
  }
}

void check_correlation(const Summary& summary, WarningList& warnings) {
  const bool correlated = summary.effective < summary.independent / kCorrelated;
  const std::string worth = fmt::format("{} are worth {}", with_commas(summary.samples),
                                        plural(std::llround(summary.effective), "independent one"));
  if (!summary.changes.empty()) {
    std::string phases;
    for (size_t i = 0; i < summary.changes.size(); ++i)
      phases += fmt::format("{} until {}, ", summary.phase_names[i], format_duration(summary.changes[i]));
    return warnings.add(
        warning::kPhases,
        "The run has phases: {}then {}. So these shares are a blend{}. See each phase with --phases, or "
        "choose one with --from and --to.",
        phases, summary.phase_names.back(),
        correlated ? ", and as a guide to other runs its samples count for little: " + worth : "");
  }
  if (!correlated || summary.samples < kFewestForReport) return;
  // Intervals shrink with the square root.
  const std::string cure =
      is_unsteady(summary)
          ? "the program changes over the run, so see its parts with --window, or choose one with --from "
            "and --to. If the changes repeat, sample many of their cycles"
          : fmt::format("to halve the difference between runs, sample for {} more",
                        time_to_reach(summary, 4 * summary.effective));
  warnings.add(warning::kCorrelated,
               "Samples resemble their neighbours, so as a guide to other runs {}. A higher rate won't help; {}.",
               worth, cure);
}

}  // namespace pmp
