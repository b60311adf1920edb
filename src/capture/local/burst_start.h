#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.h"

namespace pmp {

/// Gives the start of a thread's bursts of work its fair number of samples.
///
/// A thread that a poll finds running is stopped a little later, so those samples never show the first moments of a
/// burst. The gap is filled by stopping it also if the poll finds it asleep, in case it has woken since. But then its
/// CPU is idle, and takes longer to answer, so those stops reach further into the burst. Only those in the gap count.
class BurstStart {
 public:
  /// Whether a sample counts. `ran_on` is the thread's CPU time between the poll and the stop, if that is known.
  bool admits(bool was_asleep, std::optional<Nanos> ran_on) {
    constexpr Nanos kMemory = 32;  // In samples.
    if (!ran_on) return true;
    if (was_asleep) return seen_ == 0 || *ran_on <= gap_;
    // One stall must not open the gap for many ticks.
    const Nanos usual = seen_ == 0 ? *ran_on : std::min(*ran_on, 2 * gap_ + 10 * kMicrosecond);
    seen_ = std::min(seen_ + 1, kMemory);
    gap_ += (usual - gap_) / seen_;
    return true;
  }

 private:
  Nanos gap_ = 0;
  Nanos seen_ = 0;
};

}  // namespace pmp
