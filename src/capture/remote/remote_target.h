#pragma once

#include <memory>

#include "capture/target.h"
#include "rsp/client/remote_options.h"

namespace pmp {

/// A process or a firmware behind a stub. Whatever goes wrong after the connection is made, it is left running.
std::unique_ptr<Target> open_remote_target(RemoteOptions remote, const CaptureOptions& options, CaptureQueue& queue);

}  // namespace pmp
