#pragma once

#include <memory>

#include "capture/sampling_loop.h"
#include "capture/target.h"
#include "rsp/client/remote_options.h"

namespace pmp {

/// What the agent has to know from the start, as it picks its own ticks. Without these, no agent is used.
struct OwnTicks {
  const SamplingOptions* sampling = nullptr;
  const Control* control = nullptr;
};

/// A process or a firmware behind a stub. Whatever goes wrong after the connection is made, it is left running.
std::unique_ptr<Target> open_remote_target(RemoteOptions remote, const CaptureOptions& options, CaptureQueue& queue,
                                           OwnTicks own_ticks = {});

}  // namespace pmp
