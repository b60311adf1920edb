#pragma once

#include <vector>

#include "profile/view.h"
#include "report/model/accounts.h"
#include "report/model/tally.h"

namespace pmp {

/// The samples of one thread that have the same stack.
struct StackTotal {
  Id thread = 0;
  Id stack = 0;
  StackEnd end = StackEnd::complete;
  bool running = true;
  uint64_t count = 0;
  double weight = 0;
  double weight_from_other_cpu = 0;
  double tick_products = 0;  ///< See TickProductSums.
  double weight_on_lock = 0;
};

/// A weight in one bin of time.
struct BinWeight {
  uint32_t bin;
  float weight;
};

/// The samples that a view admits, added up by stack and by bin of time. Nothing here depends on what a row is.
struct SampleSums {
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
  double tick_products = 0;

  std::vector<StackTotal> stacks;
  Tally tally;
  std::vector<SampledTime> sampled_times;  ///< By thread.
  Accounts accounts;

  std::vector<double> bin_weights;
  std::vector<std::vector<BinWeight>> stack_series;
  uint64_t sampled_ticks = 0;
};

SampleSums add_up_samples(const Profile& profile, const View& view);

/// The weight in each bin of time of the stacks with these indexes.
std::vector<double> weights_of(const SampleSums& sums, const std::vector<Id>& stacks);

}  // namespace pmp
