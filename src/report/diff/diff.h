#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "report/diff/phase_match.h"
#include "report/diff/run_comparison.h"
#include "report/report.h"

namespace pmp {

/// Two sets of runs, compared as wholes and phase by phase. All its verdicts hold together with 95%.
struct Diff {
  using Line = DiffLine;

  struct Side {
    std::vector<std::string> sources;
    uint64_t samples = 0;
    double effective = 0;
    double seconds = 0;  ///< Of sampled time, for one run on average.
    bool timed = true;
    bool weights = false;

    /// How much one of its runs counts: by time, or without that by its numbers.
    double weight_of(const Summary& run) const;
  };

  /// The runs in ReportOptions::view_for_people(): as wholes, or one phase of each.
  struct Part : RunComparison {
    using RunComparison::RunComparison;

    std::string phase;              ///< Its name; empty for the whole runs.
    std::vector<TimeRange> ranges;  ///< For each run before, and then after.
    /// Its share of all sampled time.
    double share_before = 1;
    double share_after = 1;
    /// Its CPU time in seconds, for a phase that begins and ends within every run.
    std::optional<Difference> length;
  };

  /// A change that no other explains.
  struct Finding {
    const Part* part = nullptr;
    const Line* line = nullptr;  ///< Null if the change is in the length of the phase.
    double rank = 0;
  };

  /// What trips --fail-above.
  struct Growth {
    Label label;
    std::string phase;
    double change = 0;  ///< In its share of the whole run.
  };

  /// Shares within ±`margin` count as the same. Throws if the runs can't be compared.
  Diff(const std::vector<Profile>& before_runs, const std::vector<Profile>& after_runs,
       const ReportOptions& report_options, double margin);
  Diff(const Diff&) = delete;
  Diff& operator=(const Diff&) = delete;

  /// What has grown for sure, and by more than `threshold`. Callers and callees of a cause are left out.
  std::vector<Growth> grown_by(double threshold) const;

  bool has_intervals() const { return !before.weights && !after.weights; }
  const Part& whole() const { return parts.front(); }
  /// The largest difference in a self share that has only just missed a verdict.
  std::optional<Finding> nearest_to_a_change() const;
  /// Whether any verdict is "more" or "less".
  bool has_any_change() const;

  ReportOptions options;
  double same_within;
  bool wall = false;
  Side before;
  Side after;

  /// For scripts, in the view that was asked for: the runs before, and then those after.
  std::deque<Summary> summaries;
  std::vector<Line> lines;  ///< Real changes in `difference` first, then by size.
  /// The smallest difference that would have been found in any row.
  double detectable = 0;

  /// For people: the whole runs, and then each phase that all runs have.
  std::deque<Part> parts;
  std::vector<LonePhase> lone_phases;
  std::vector<Finding> findings;  ///< The largest first.
  std::vector<Warning> warnings;

 private:
  void add_run(const Profile& profile, Side& side);
  /// From a summary of each run, before and then after.
  std::pair<RunSet, RunSet> sets_of(const std::vector<Summary*>& runs) const;
  void add_parts();
  void compare_length(Part& part, double alpha) const;
  void collect_findings();

  std::deque<Summary> part_summaries_;
  bool same_phases_ = false;
};

}  // namespace pmp
