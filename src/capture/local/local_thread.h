#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "capture/call_guard.h"
#include "capture/local/burst_start.h"
#include "capture/local/proc_file.h"
#include "capture/thread_watch.h"
#include "memory/go_runtime.h"
#include "ptrace/call_repair.h"

namespace pmp {

/// Where a thread was last seen in a call that a stop would cut short.
struct TransferSite {
  std::string_view call;
  Registers registers;
  /// Its stack at that time. Empty if it was seen asleep there; the stack is then read for each sample.
  std::vector<MemoryCopy> memory;
};

/// Whether pmp may read /proc/PID/stack, as root may if the kernel has that file.
bool sees_kernel_stacks();

/// A thread of a local process.
struct LocalThread {
  LocalThread(int process, int tid, bool there_before, std::shared_ptr<SharedLedgers> ledgers = nullptr)
      : pid(process),
        watch(process, tid, there_before, std::move(ledgers)),
        stat(process, tid, "stat"),
        schedstat(process, tid, "schedstat"),
        syscall(process, tid, "syscall"),
        kernel_stack(process, tid, "stack"),
        io(process, tid, "io"),
        status(process, tid, "status") {}

  std::optional<SchedStat> read_sched() const;
  /// Whether it may have lost a CPU against its will since the last call.
  bool was_preempted();

  int pid;
  ThreadWatch watch;
  ProcFile stat;
  ProcFile schedstat;
  ProcFile syscall;
  ProcFile kernel_stack;
  ProcFile io;
  ProcFile status;

  /// A stopper has a request for it. Until that is done, its files are neither opened nor closed.
  std::atomic<bool> stop_pending = false;
  /// It was seen in an uninterruptible sleep meanwhile, so the time until it stops is no hold.
  std::atomic<bool> blocked_while_pending = false;
  Nanos time_while_pending = 0;
  /// A long system call runs to its end before the thread stops.
  Nanos cpu_while_pending = 0;
  std::optional<uint64_t> preemptions;
  uint64_t stops_since_syscall = 0;
  Address last_sp = 0;
  bool ran_lately = true;   ///< Between the last two ticks.
  bool just_woken = false;  ///< From a sleep of a tick or more, and it has not run since.
  BurstStart burst_start;

  CallGuard guard{sees_kernel_stacks()};
  SeenSleeps unsafe_sleeps;
  std::optional<TransferSite> site;
  /// While it may still be in the write that it was last seen to block in: how many writes it had finished by then.
  std::string writes_done;
  /// The kernel's counts of its writes, when they were last looked at.
  uint64_t bytes_written = 0;
  uint64_t writes_made = 0;
};

}  // namespace pmp
