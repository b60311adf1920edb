#pragma once

#include "capture/firmware/rtos/task_source.h"
#include "capture/remote_sampler.h"
#include "rsp/client/all_stop_session.h"

namespace pmp {

/// Halts the core, reads its registers and stacks, and resumes it. The session holds the core when it is given, and
/// no longer when this returns.
std::unique_ptr<RemoteSampler> sample_firmware(AllStopSession& session, const RemoteOptions& remote,
                                               const CaptureOptions& options, CaptureQueue& queue,
                                               OpenTaskSource open_tasks = open_task_source);

/// Reads the core's own sample of its pc while it runs.
std::unique_ptr<RemoteSampler> sample_firmware_running(AllStopSession& session, const RemoteOptions& remote,
                                                       CaptureQueue& queue);

}  // namespace pmp
