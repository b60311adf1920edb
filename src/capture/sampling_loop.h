#pragma once

#include <functional>
#include <optional>

#include "capture/control.h"
#include "capture/target.h"

namespace pmp {

struct SamplingOptions {
  double rate = 99;
  std::optional<double> max_overhead;
  Nanos duration = kNever;
  Nanos delay = 0;
  Nanos max_hold = kNever;
  uint64_t seed = 0;
};

/// Ticks until the run is over, and leaves no sample under way. A failure that ends it early becomes one of the
/// queue's facts. `clock` must be the one by which the target waits.
void sample_until_done(Target& target, CaptureQueue& queue, const SamplingOptions& options, Control& control,
                       const std::function<Nanos()>& clock = now);

/// One tick, for a dump.
void sample_once(Target& target, CaptureQueue& queue);

}  // namespace pmp
