#pragma once

#include <map>

#include "base/clock.h"

namespace pmp {

/// Keeps the weights of samples in step with the CPU time that the kernel has counted.
///
/// The CPU time since the last sample would be the obvious weight, and is biased: it is larger late in a burst than
/// early in it. So each sample gets the expected time, and the difference from the kernel's count is paid off slowly.
/// If a steady share of the samples misses the thread, that alone would leave a debt at the end of the run. So the
/// expected time is also scaled by how far it has fallen short until now.
class Ledger {
 public:
  void charge(Nanos used) { since_sample_ += used; }
  /// The weight of a sample, given the CPU time that such a sample stands for on average.
  Nanos weigh(Nanos expected);

 private:
  Nanos since_sample_ = 0;
  // These are as of the last sample.
  Nanos debt_ = 0;  ///< CPU time used, less the weights given.
  double recent_used_ = 0;
  double recent_expected_ = 0;
};

/// The ledgers of one process's threads that seldom run, such as the workers of a pool.
///
/// A burst that begins or ends between a poll and its stop is missed, and the shorter the bursts, the more of them. A
/// thread with a handful of samples can't make up for that alone, so those with bursts of a similar length do it
/// together.
class SharedLedgers {
 public:
  Ledger& for_bursts_of(Nanos length);
  void clear() { by_length_.clear(); }

 private:
  std::map<int, Ledger> by_length_;
};

}  // namespace pmp
