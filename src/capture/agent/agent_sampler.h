#pragma once

#include <memory>

#include "capture/remote_sampler.h"
#include "capture/sampling_loop.h"
#include "rsp/client/downloader.h"
#include "rsp/client/non_stop_session.h"
#include "rsp/client/process_choice.h"

namespace pmp {

/// What the agent's sampler needs of the run. All of it outlives the connection.
struct AgentRun {
  const CaptureOptions& options;
  const SamplingOptions& sampling;
  const Control& control;
  CaptureQueue& queue;
  Downloader& downloader;
  /// The one that an earlier connection had, if any. It is set to the one that is sampled.
  ChosenProcess& process;
};

/// Sends the agent to the target, and returns when that is sampling. A process that gdbserver has already is let go
/// first, and gdbserver stays detached. `reason` is why the agent is used.
std::unique_ptr<RemoteSampler> sample_with_agent(NonStopSession& session, const AgentRun& run, const Remark& reason);

/// If gdbserver's process is one that an earlier pmp has left in the middle of starting an agent, lets that go.
void release_stray_agent(NonStopSession& session);

}  // namespace pmp
