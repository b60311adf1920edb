#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "capture/call_guard.h"
#include "capture/gdbserver/first_arguments.h"
#include "capture/gdbserver/stack_cache.h"
#include "capture/thread_watch.h"
#include "linux/syscall_harm.h"
#include "rsp/client/host_files.h"

namespace pmp {

/// What is known about one thread behind a stub.
struct RemoteThread {
  RemoteThread(int pid, int tid, bool there_before, std::shared_ptr<SharedLedgers> ledgers = nullptr)
      : watch(pid, tid, there_before, std::move(ledgers)) {}

  /// Whether it wants a CPU, although its `syscall` file has shown this since the poll. After a resume, `stat` says so
  /// at once. The other file shows the place of the stop until the thread's CPU has woken, which can take milliseconds.
  bool is_runnable_despite(const Sleep& shown) const {
    return watch.stat().runnable() && (shown.syscall < 0 || (shown == sleep && watch.steady()));
  }

  bool is_at_last_sleep(const Arch& arch, const Registers& registers) const {
    constexpr Address kLongestCall = 4;  // The kernel may have rewound either pc.
    return registers.value[arch.sp] == last_sleep_sp &&
           std::max(last_sleep_pc, registers.pc) - std::min(last_sleep_pc, registers.pc) <= kLongestCall;
  }

  /// Whether these registers are those of its last sleep, which is no place where it spends its CPU time. A thread that
  /// has woken and waits for a CPU is found there, and so is one that fell asleep just before the stop.
  bool is_only_at_sleep(const Arch& arch, const Registers& registers) const {
    constexpr Nanos kLongBurst = 100 * kMicrosecond;
    const TaskStat& stat = watch.stat();
    return is_at_last_sleep(arch, registers) && watch.usual_burst() > kLongBurst &&
           4 * stat.system_time <= stat.user_time();
  }

  /// Whether it is on its way back to a sleep from which a stop of all threads has woken it. That takes enough CPU time
  /// to make a sleeper look busy, but is none of the program's work.
  bool is_returning_to_sleep(const Arch& arch, const Registers& registers, const StoppedCall& call) const {
    const bool cut_short = call.was_woken_by_stop() || call.may_be_rewound() || registers.pc < last_sleep_pc;
    return cut_short && is_at_last_sleep(arch, registers) && watch.is_mostly_woken_by_stops();
  }

  /// Whether a stop would now make its system call fail, or start again.
  bool would_be_interrupted() const { return in_unsafe_sleep && has_slept_unsafely; }

  ThreadWatch watch;

  // Its files in /proc, which stay open.
  int stat_fd = HostFiles::kNone;
  int schedstat_fd = HostFiles::kNone;
  int syscall_fd = HostFiles::kNone;
  bool opened = false;
  bool gone = false;

  // Its state, as it was last read from those.
  std::optional<Sleep> sleep;
  Address last_sleep_sp = 0;
  Address last_sleep_pc = 0;
  uint64_t glances = 0;
  Bytes stat_text;
  Nanos stat_read_at = 0;
  Nanos polled_at = 0;

  // What a stop would do to it: see StopRisks.
  /// Its present sleep is not known to survive a stop.
  bool in_unsafe_sleep = false;
  /// It has been seen in a sleep that a stop is known to break.
  bool has_slept_unsafely = false;
  /// Attaches and detaches of which it is not clear yet whether they have broken its sleep.
  uint64_t unjudged_stops = 0;
  bool blocks_in_writes = false;
  /// How many times in a row its state has shown no unsafe or uninterruptible sleep.
  uint64_t safe_in_a_row = 0;
  /// The last one that it was seen in, and that a stop would change. It has no name if it is not known.
  Syscall unsafe_call;
  FirstArguments first_arguments;
  CallGuard guard{false};
  /// From the last stop that harmed it. They stand in for its samples while the guard leaves it alone.
  Registers harmed_registers;
  std::vector<MemoryCopy> harmed_stack;

  // Its stacks, each known by the end of its mapping.
  /// The lowest stack pointer that a stop has found in each.
  std::map<Address, Address> lowest_sp;
  Address last_stack = 0;
  std::shared_ptr<StackCache> stack_cache = std::make_shared<StackCache>();
};

}  // namespace pmp
