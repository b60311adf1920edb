#pragma once

#include <map>

#include "base/clock.h"

namespace pmp {

/// Keeps the weights of samples in step with the CPU time that the kernel has counted.
///
/// The CPU time since the last sample would be the obvious weight, and is biased: it is larger late in a burst than
/// early in it. So each sample gets the expected time, and the difference from the kernel's count is paid off slowly.
class Ledger {
 public:
  void charge(Nanos used) { unaccounted_ += used; }
  /// The weight of a sample, given the CPU time that such a sample stands for on average.
  Nanos weigh(Nanos expected);

 private:
  Nanos unaccounted_ = 0;  ///< CPU time used, less the weights given.
  Nanos debt_ = 0;         ///< That, as it was at the last sample.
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
