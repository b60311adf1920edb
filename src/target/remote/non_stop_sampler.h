#pragma once

#include "target/remote/downloader.h"
#include "target/remote/non_stop_session.h"
#include "target/remote/remote_sampler.h"

namespace pmp {

/// Samples a process in batches or thread by thread, whichever suits it at the time.
std::unique_ptr<RemoteSampler> sample_without_interrupts(NonStopSession& session, Downloader& downloader,
                                                         const RemoteOptions& remote, const CaptureOptions& options,
                                                         CaptureQueue& queue);

}  // namespace pmp
