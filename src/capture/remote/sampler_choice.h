#pragma once

#include <memory>

#include "capture/remote/connection.h"
#include "rsp/client/all_stop_session.h"
#include "rsp/client/non_stop_session.h"

// The only code that knows which ways there are to sample through a stub.

namespace pmp {

/// Whether the session on this stub is to be a NonStopSession.
bool wants_non_stop(const Stub& stub);

/// These choose a way to sample, and attach if it needs that. The session may have no process when it is given.
std::unique_ptr<RemoteSampler> open_sampler(NonStopSession& session, RemoteRun& run);
std::unique_ptr<RemoteSampler> open_sampler(AllStopSession& session, RemoteRun& run);

}  // namespace pmp
