#pragma once

#include "capture/stack_plan.h"
#include "capture/target.h"

// What to do with a thread at a tick, and what its sample weighs: the same rules for ptrace and for gdbserver.

namespace pmp {

/// What is known about a thread at a tick, without having stopped it.
struct ThreadState {
  enum class Activity : uint8_t {
    runnable,
    safe_sleep,     ///< In a sleep that goes on unchanged after a stop.
    unsafe_sleep,   ///< In one that a stop would change, or would have to wait for.
    blocked_write,  ///< In a write that a stop would cut short, also in the moments in which it runs.
    job_stopped,    ///< By SIGSTOP or Ctrl-Z.
  };

  Activity activity = Activity::runnable;
  /// It has used more than a trifle of a CPU lately.
  bool busy = false;
  /// It has been seen in an unsafe sleep, and so may be back in one at any moment.
  bool has_slept_unsafely = false;
  /// If it is running, it may be in a call that a stop would change, and there is no way to find out.
  bool may_be_in_unsafe_call = false;
  /// The kernel has shown the stack pointer and the pc at which it sleeps.
  bool sleep_is_known = false;
  /// It has not run since its last snapshot.
  bool stack_is_unchanged = false;
  /// Its stack can't be unwound from the stack pointer and the pc alone.
  bool needs_all_registers = false;
};

/// How old the knowledge about a thread is when its stop begins.
enum class Reaction : uint8_t {
  immediate,   ///< Locally the state is checked again just before the stop.
  round_trip,  ///< Through a stub the thread may have fallen asleep, or woken, in between.
};

enum class ThreadAction : uint8_t {
  skip,          ///< No sample is due.
  postpone,      ///< Its next sample stands for this tick too.
  reuse,         ///< Its last stack is still its stack.
  read_asleep,   ///< Copy the stack with no stop.
  stop_running,  ///< Stop it, and count the sample as running unless it turns out to be asleep.
  stop_asleep,   ///< Stop it although it sleeps.
  infer,         ///< It runs, and is left alone. Its time is charged by what is known of it.
  lose,          ///< A sample is due, and there is no safe way to take it.
};

ThreadAction choose_action(const ThreadState& thread, const CaptureOptions& options, Reaction reaction);

bool needs_all_registers(const Arch& arch, const StackHint& hint);

/// What a sample of a thread proves about the CPU.
enum class Presence : uint8_t {
  runnable,  ///< The thread was either on a CPU or waiting for one.
  on_cpu,
};

/// The time that a sample stands for, when its tick stands for `span`. To be called once for each sample, since in cpu
/// mode it keeps the thread's weights in step with its CPU time.
Nanos take_weight(ThreadWatch& watch, const CaptureOptions& options, Nanos span,
                  Presence presence = Presence::runnable);

}  // namespace pmp
