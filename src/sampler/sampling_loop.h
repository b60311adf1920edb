#pragma once

#include <optional>

#include "capture/target.h"
#include "sampler/control.h"

namespace pmp {

struct SamplingOptions {
  double rate = 99;
  std::optional<double> max_overhead;
  Nanos duration = kNever;
  Nanos delay = 0;
  Nanos max_hold = kNever;
  uint64_t seed = 0;
};

/// Ticks until the run is over, and leaves no sample under way. Whatever ends it early is among the queue's facts.
void sample_until_done(Target& target, CaptureQueue& queue, const SamplingOptions& options, Control& control);

/// One tick, for a dump.
void sample_once(Target& target, CaptureQueue& queue);

}  // namespace pmp
