#pragma once

#include <optional>
#include <vector>

#include "profile/view.h"
#include "report/model/tally.h"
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
  Interval interval;
  double seconds = 0;  ///< In a profile without times, the imported file's number instead.

  /// Weights have none.
  bool has_interval() const { return effective > 0; }
  bool is_rough() const { return has_interval() && count < kFewestForShare; }
};

struct Row {
  Label label;
  std::optional<Id> thread;
  Estimate self;
  Estimate total;
  double blocked = 0;  ///< The part of `self.share` in which the thread was not runnable.
  size_t rank = 0;     ///< Rows that the data can't tell apart have the same; 0 for none.
};

/// The samples of one thread that have the same stack.
struct StackTotal {
  Id thread = 0;
  Id stack = 0;
  StackEnd end = StackEnd::complete;
  bool running = true;
  uint64_t count = 0;
  double weight = 0;
  double weight_from_afar = 0;
};

/// A weight in one bin of time.
struct BinWeight {
  uint32_t bin;
  float weight;
};

/// What a view of a profile comes to. Every report is made from this.
struct Summary {
  Summary(const Profile& source, const ViewOptions& options);

  const Profile& profile;
  View view;
  Nanos from = 0;
  Nanos duration = 0;
  uint64_t ticks = 0;

  uint64_t samples = 0;
  uint64_t complete = 0;
  uint64_t reused = 0;
  uint64_t scanned = 0;
  double weight = 0;
  double blocked_weight = 0;
  /// What the samples would be worth if they were independent, given their unequal weights. 0 for an import of weights.
  double independent = 0;
  double effective = 0;

  std::vector<Row> rows;  ///< By falling self share.
  std::vector<StackTotal> stacks;
  std::map<Id, Estimate> threads;
  Tally tally;
  /// When a new phase begins.
  std::vector<Nanos> changes;

  /// For the stacks with these indexes.
  Estimate estimate(const std::vector<Id>& stack_indexes) const;
  const Catalog::Location& leaf_of(const StackTotal& stack) const {
    return profile.catalog.locations[profile.catalog.nodes[stack.stack].location];
  }
  /// By falling share.
  std::vector<std::pair<Id, Estimate>> busiest_threads() const;
  /// The half-width of the widest interval.
  double precision() const;
  /// The sum of the rows' `seconds`.
  double seconds() const { return weight / profile.unit_weight(); }
  double achieved_rate() const { return ratio(ticks, to_seconds(duration)); }

  std::vector<double> bin_weights;
  std::vector<std::vector<BinWeight>> stack_series;
  uint64_t sampled_ticks = 0;
};

}  // namespace pmp
