#pragma once

#include <atomic>
#include <csignal>

#include "base/clock.h"

namespace pmp {

/// What the user asks of a run while it goes on. Signal handlers and other threads set these.
struct Control {
  /// The first request ends the sampling; a second, the downloads that the report waits for.
  std::atomic<int> quits = 0;
  /// The run has what it was asked for.
  std::atomic<bool> enough = false;
  std::atomic<bool> paused = false;
  std::atomic<bool> suspend = false;
  /// In the agent: the shortest time between ticks that the link to pmp can carry.
  std::atomic<Nanos> shortest_slot = 0;
  /// A full-screen view has the terminal. It gives it back while `suspending` is set.
  std::atomic<bool> on_screen = false;
  std::atomic<bool> suspending = false;
};

/// Routes signals to a Control for the rest of the process's life: INT, TERM, HUP and QUIT end the run, USR1 pauses
/// and resumes it, and TSTP takes effect only when no thread is held. A closed pipe or a file-size limit becomes an
/// error of the write.
Control& control_by_signals();

/// Like control_by_signals(), but nothing pauses the run. USR1 ends it, as does every other signal that would end
/// pmp and that does not report a crash.
Control& quit_on_any_signal();

/// Stops pmp as Ctrl-Z would have, and returns when it is continued.
void suspend_self();

/// For helper threads, so that signals interrupt the sampling thread's waits.
void block_signals_here();

}  // namespace pmp
