#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/view.h"
#include "report/model/sample_sums.h"
#include "stats/interval.h"

namespace pmp {

/// With fewer samples than this in all, no ranking is given.
constexpr uint64_t kFewestForRanking = 30;
/// With fewer, a share has no time beside it.
constexpr uint64_t kFewestForShare = 10;

/// With fewer in all, the report says that its shares are rough.
constexpr uint64_t kFewestForReport = 100;

struct Estimate {
  uint64_t count = 0;
  double share = 0;
  double effective = 0;
  /// What another run would show: it allows for drift. For warnings, comparisons and gates.
  Interval interval;
  double seconds = 0;  ///< In a profile without times, the imported file's number instead.
  double run_effective = 0;
  /// Where this run's time went, which is what people are shown. It is never the wider of the two.
  Interval run_interval;

  /// Weights have none.
  bool has_interval() const { return effective > 0; }
  bool is_rough() const { return has_interval() && count < kFewestForShare; }
  /// The share changes so much over the run that the interval for another run is over twice as wide.
  bool drifts() const {
    constexpr double kLeastHalfWidth = 0.02;
    // A handful of samples, in the share or outside it, can't show drift.
    const double outside = ratio(count, share) * (1 - share);
    return count >= kFewestForShare && outside >= kFewestForShare && 4 * effective < run_effective &&
           interval.half_width() > kLeastHalfWidth;
  }
};

/// The time in a library function that an own function called, with all below it that is not own code.
struct LibraryCall {
  Label label;  ///< It stands for all functions with its short name.
  Estimate share;
};

struct Row {
  Label label;
  std::optional<Id> thread;
  Estimate self;
  Estimate total;
  double blocked = 0;   ///< The part of `self.share` in which the thread was not runnable.
  size_t rank = 0;      ///< Rows that the data can't tell apart have the same; 0 for none.
  size_t run_rank = 0;  ///< The same, for this run alone.
  /// With ViewOptions::own, the parts of `self` that are in library code, by falling share.
  std::vector<LibraryCall> library_calls;
  double total_blocked = 0;  ///< Like `blocked`, of `total.share`.
};

std::vector<const Label*> labels_of(const std::vector<const Row*>& rows);

/// What a view of a profile comes to. Every report is made from this.
struct Summary : SampleSums {
  Summary(const Profile& source, const ViewOptions& options);
  /// Another view of the same samples, without reading them again: `options` must admit the same as those of `other`.
  Summary(const Summary& other, const ViewOptions& options);

  const Profile& profile;
  View view;
  double effective = 0;

  std::vector<Row> rows;  ///< By falling self share.
  std::map<Id, Estimate> threads;
  /// When a new phase begins.
  std::vector<Nanos> changes;
  /// The short name of the function that marks each phase. There is one more than `changes`, or none without them.
  std::vector<std::string> phase_names;

  /// For the stacks with these indexes.
  Estimate estimate(const std::vector<Id>& stack_indexes) const;
  const Catalog::Location& leaf_of(const StackTotal& stack) const { return profile.catalog.leaf_of(stack.stack); }
  /// By falling share.
  std::vector<std::pair<Id, Estimate>> busiest_threads() const;
  /// The half-width of the widest interval.
  double precision() const;
  /// The sum of the rows' `seconds`.
  double seconds() const { return weight / profile.unit_weight(); }
  double achieved_rate() const { return ratio(ticks, to_seconds(duration)); }

 private:
  void make_estimates();
};

}  // namespace pmp
