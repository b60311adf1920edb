#pragma once

#include <deque>
#include <string>
#include <vector>

#include "report/report.h"
#include "stats/comparison.h"

namespace pmp {

/// Two sets of runs, compared row by row.
struct Diff {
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
  struct Line {
    Label label;
    Difference difference;

    double change() const { return difference.after - difference.before; }
    bool is_change() const {
      return difference.verdict == Difference::Verdict::more || difference.verdict == Difference::Verdict::less;
    }
  };

  /// Shares within ±`margin` count as the same. Throws if the runs can't be compared.
  Diff(const std::vector<Profile>& before_runs, const std::vector<Profile>& after_runs,
       const ReportOptions& report_options, double margin);

  /// The lines that have grown for sure, and by more than `threshold`.
  std::vector<const Line*> grown_by(double threshold) const;

  bool has_intervals() const { return !before.weights && !after.weights; }

  ReportOptions options;
  double same_within;
  bool wall = false;
  Side before;
  Side after;
  std::deque<Summary> summaries;  ///< Of the runs before, and then of those after.
  std::vector<Line> lines;        ///< Real changes first, then by size.
  /// The smallest difference that would have been found in any row.
  double detectable = 0;
  std::vector<Warning> warnings;
};

}  // namespace pmp
