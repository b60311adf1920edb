#pragma once

#include "target/remote/non_stop_session.h"
#include "target/remote/remote_process.h"

namespace pmp {

/// Samples one thread at a time. Each is held for one round trip, and sleepers are left alone.
void sample_thread_by_thread(NonStopSession& session, RemoteProcess& process, const Tick& tick);

}  // namespace pmp
