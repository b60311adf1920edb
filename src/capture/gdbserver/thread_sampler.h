#pragma once

#include "capture/gdbserver/remote_process.h"
#include "rsp/client/non_stop_session.h"

namespace pmp {

/// Samples one thread at a time. Each is held for one round trip, and sleepers are left alone.
void sample_thread_by_thread(NonStopSession& session, RemoteProcess& process, const Tick& tick);

}  // namespace pmp
