#pragma once

// How a stopper picks the moment of a stop, and finds out which thread had the CPU then.

#include <optional>

#include "capture/local/stop_request.h"

namespace pmp {

/// Whether the thread has had a CPU since the last call, or else since the tick. Taking its CPU from it has brought its
/// times up to date.
bool has_run(StopRequest& request);
bool must_be_on_cpu(const StopRequest& request);
/// Whether a thread that had no CPU at the reading `before`, and has had one since, had lost it at most `time` ago.
/// The kernel adds a wait to a thread's count only when that ends, so this can't be known any sooner.
bool lost_cpu_within(Nanos time, const std::optional<SchedStat>& before, const std::optional<SchedStat>& after);

/// Without real-time priority, the thread may have had its CPU back between the tick and the stopper's arrival.
bool has_missed_the_tick(StopJob& job, Nanos arrived);
/// A thread whose sleep ends at about the time of the tick is runnable, but has not had the CPU. That is no rare
/// coincidence: the tick's interrupt also ends each sleep that is within its timer slack.
bool has_only_just_woken(const StopJob& job);

/// Lets a timer on this CPU pick the moment, which it gives, and marks the threads that were waiting for the CPU then.
/// It tells them apart by comparing each one's `schedstat` before and after the sleep.
Nanos pick_moment(StopJob& job, Nanos arrived);

}  // namespace pmp
