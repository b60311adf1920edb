#pragma once

#include "capture/remote_sampler.h"
#include "rsp/client/downloader.h"
#include "rsp/client/non_stop_session.h"

namespace pmp {

/// Samples a process in batches or thread by thread, whichever suits it at the time.
std::unique_ptr<RemoteSampler> sample_without_interrupts(NonStopSession& session, Downloader& downloader,
                                                         const RemoteOptions& remote, const CaptureOptions& options,
                                                         CaptureQueue& queue, const SchedStatsByThread& past);

}  // namespace pmp
