#pragma once

#include <atomic>

#include "capture/local/stop_request.h"

namespace pmp {

/// Carries out a job on the calling thread: seize, interrupt, copy, detach.
///
/// A thread is traced only for these microseconds. The rest of the time its signals, forks and execs don't involve
/// pmp at all; a traced thread would wake even for the signals that it ignores.
///
/// If `cancelled` is set and the wait is interrupted by a signal, threads may still be traced on return. They are
/// freed when the calling thread ends.
void carry_out(StopJob& job, const std::atomic<bool>& cancelled);

}  // namespace pmp
