#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arch/arch.h"
#include "base/clock.h"
#include "linux/futex.h"
#include "memory/memory_map.h"
#include "memory/stack_memory.h"
#include "run/kinds.h"
#include "run/usage.h"

namespace pmp {

/// One occasion for sampling every thread.
struct Tick {
  uint64_t index = 0;
  Nanos time = 0;          ///< Since the run began, without pauses.
  Nanos span = 0;          ///< The stretch of time that it stands for.
  Nanos next_at = kNever;  ///< When the next is due on the monotonic clock, if that can be foreseen.
};

/// The object that an RTOS task is blocked on.
struct TaskWait {
  Address address = 0;
  WaitKind kind = WaitKind::lock;
  std::string name;
  int holder = 0;  ///< A tid.
};

/// One thread at one moment: the boundary between capture and analysis.
struct Snapshot {
  int pid = 0;
  int tid = 0;
  std::string thread_name;
  Tick tick;
  Nanos weight = 0;
  Nanos hold = 0;
  bool running = true;
  /// The thread has not run since its last snapshot. There are no registers and no memory.
  bool reused = false;
  /// The stop came from another CPU, which favours system calls.
  bool from_other_cpu = false;

  /// The thread was not stopped, as that would have done harm, and this frame says where it is taken to be. The frame's
  /// callers come from the registers and the memory. Without an `arch` there are none.
  std::string inferred;

  const Arch* arch = nullptr;
  Registers registers;
  std::vector<MemoryCopy> memory;
  std::shared_ptr<const MemoryMap> map;

  /// It was runnable, and is taken to have been waiting for a CPU: see ThreadWatch::snapshot().
  bool waiting_for_cpu = false;
  /// The system call that it sleeps in, or has just made if its pc is at one.
  std::string call;
  std::optional<LockWait> lock;

  /// It is one of an RTOS's tasks, all of which are sampled at each tick.
  bool is_task = false;
  bool suspended = false;
  std::optional<TaskWait> task_wait;
};

/// One time that the target was held.
struct Hold {
  static constexpr int kAllThreads = 0;

  StopCause cause = StopCause::sample;
  int tid = kAllThreads;
  Nanos length = 0;
  Nanos time = 0;  ///< Since the run began.
  std::string thread_name;
  int pid = 0;
  /// The part of `length` that was timed by a stub's replies, and may be the link's doing.
  Nanos doubtful = 0;
  /// The share of it in which the thread would have slept anyway.
  double asleep = 0;
};

/// The CPU time that a thread has used since the last such report.
struct ThreadUsage {
  int pid = 0;
  int tid = 0;
  std::string thread_name;
  Usage usage;
};

}  // namespace pmp
