#pragma once

#include "capture/remote_sampler.h"
#include "rsp/client/all_stop_session.h"
#include "rsp/client/downloader.h"

namespace pmp {

/// Samples a process by interrupting all of it. The session holds the process when it is given. Throws, with the
/// process still held, where the stub's SIGINT is seen to be harmful.
std::unique_ptr<RemoteSampler> sample_by_interrupts(AllStopSession& session, Downloader& downloader,
                                                    const RemoteOptions& remote, const CaptureOptions& options,
                                                    CaptureQueue& queue, const SchedStatsByThread& past);

}  // namespace pmp
