#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/model/summary.h"
#include "stats/comparison.h"

namespace pmp {

/// The runs of one side of a comparison, or the same phase of each.
struct RunSet {
  std::vector<Summary*> runs;
  /// How much each counts.
  std::vector<double> weights;

  /// Of sampled time, for one run on average.
  double seconds() const;
  /// On the clock, for one run on average.
  double duration() const;
};

/// One row of a comparison.
struct DiffLine {
  Label label;
  /// `self`, or with --sort total, `total`.
  Difference difference;
  /// In shares.
  Difference self;
  Difference total;
  /// The same by RunComparison::basis. A time is given as a fraction of all the time before.
  Difference judged_self;
  Difference judged_total;
  /// The row that explains this one's change, if another does.
  std::string explained_by;

  double change() const { return difference.change(); }
  bool is_change() const { return difference.direction() != 0; }
  /// What people are told: `judged_total`, unless only `judged_self` has changed.
  const Difference& judged() const {
    return judged_total.direction() == 0 && judged_self.direction() != 0 ? judged_self : judged_total;
  }
  /// The shares behind judged().
  const Difference& judged_shares() const { return &judged() == &judged_self ? self : total; }
  /// It has changed, and no other row explains that.
  bool is_cause() const { return judged().direction() != 0 && explained_by.empty(); }
};

/// Two sets of runs in one view, compared row by row.
struct RunComparison {
  /// Shares add up to 100%, so one function's change moves them all. Where times can be compared, they decide.
  enum class Basis : uint8_t {
    share,
    time_per_second,  ///< The program's use of the CPU has changed.
    time_per_run      ///< The program ran to its end, and has taken another time for it.
  };

  /// Collects the rows. The runs must outlive this.
  RunComparison(RunSet before_runs, RunSet after_runs);

  /// The number of verdicts on shares that judge() gives.
  size_t tests() const;
  /// `alpha` is the chance of a false change for each share, and `cpu_alpha` that for `cpu`.
  void judge(double margin, double alpha, double cpu_alpha);

  /// The time that a share stands for. Unless the basis is the time per run, it is scaled to the length before.
  double seconds_before(double share) const { return share * before.seconds(); }
  double seconds_after(double share) const;
  /// Whether the program ended within every run, and so its CPU time in all can be compared.
  bool ran_to_end() const;

  RunSet before;
  RunSet after;
  std::vector<DiffLine> lines;
  /// CPU time per second, where the runs have times.
  std::optional<Difference> cpu;
  Basis basis = Basis::share;

 private:
  std::vector<const Summary*> all_runs() const;
  void compare_shares(double margin, double alpha);
  void compare_cpu(double margin, double alpha);
  Basis choose_basis() const;
  void compare_times(double margin, double alpha);

  /// For each line, whether its total differs from its self in any run, and whether it has any self.
  std::vector<std::array<bool, 2>> has_callees_and_self_;
};

std::string_view name_of(RunComparison::Basis basis);

}  // namespace pmp
