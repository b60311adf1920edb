#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "capture/local/proc_file.h"
#include "capture/thread_watch.h"

namespace pmp {

/// A thread of a local process.
struct LocalThread {
  LocalThread(int process, int tid, bool there_before)
      : pid(process),
        watch(process, tid, there_before),
        stat(process, tid, "stat"),
        schedstat(process, tid, "schedstat"),
        syscall(process, tid, "syscall"),
        kernel_stack(process, tid, "stack") {}

  int pid;
  ThreadWatch watch;
  ProcFile stat;
  ProcFile schedstat;
  ProcFile syscall;
  ProcFile kernel_stack;

  /// A stopper has a request for it. Until that is done, its files are neither opened nor closed.
  std::atomic<bool> stop_pending = false;
  /// It was seen in an uninterruptible sleep meanwhile, so the time until it stops is no hold.
  std::atomic<bool> blocked_while_pending = false;
  Nanos time_while_pending = 0;
  uint64_t stops_since_syscall = 0;
  Address last_sp = 0;
  bool ran_lately = true;  ///< Between the last two ticks.
  /// Where it was last seen blocked in a write, and how many writes it had finished by then.
  std::optional<Sleep> write_site;
  std::string writes_done;
  bool writes_in_bulk = false;
};

}  // namespace pmp
