#pragma once

#include <memory>

#include "capture/remote_sampler.h"
#include "rsp/client/all_stop_session.h"

namespace pmp {

/// For a stub that serves one Linux program and no files, as those of emulators and simulators do. Without /proc it
/// can't tell running threads from sleeping ones: it samples the thread that the stub stops in, or in wall mode all.
std::unique_ptr<RemoteSampler> sample_without_files(AllStopSession& session, const RemoteOptions& remote,
                                                    const CaptureOptions& options, CaptureQueue& queue);

}  // namespace pmp
