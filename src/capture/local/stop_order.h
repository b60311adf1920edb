#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "capture/local/preemptor.h"
#include "capture/local/proc_file.h"
#include "capture/stack_plan.h"
#include "capture/thread_watch.h"

namespace pmp {

/// More runnable threads than this are worth special means to find those that are on a CPU.
constexpr size_t kCrowd = 16;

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

  /// A stopper has an order for it. Until that is done, its files stay as they are.
  std::atomic<bool> ordered = false;
  /// It was seen in an uninterruptible sleep meanwhile, so the time until it stops is no hold.
  std::atomic<bool> blocked_while_ordered = false;
  Nanos time_while_ordered = 0;
  uint64_t stops_since_syscall = 0;
  Address last_sp = 0;
  bool ran_lately = true;  ///< Between the last two looks.
  /// Where it was last seen blocked in a write, and how many writes it had finished by then.
  std::optional<Sleep> write_site;
  std::string writes_done;
  bool writes_in_bulk = false;
};

/// A request to stop one thread and copy it, and then the result.
struct StopOrder {
  enum class Outcome : uint8_t {
    not_running,  ///< Left alone.
    in_write,     ///< Left alone, as a stop would cut its write short.
    sampled,
    gone,
    given_up,  ///< It had not stopped when the job was cancelled.
    refused,
  };

  std::shared_ptr<LocalThread> thread;
  const RegisterLayout* layout = nullptr;
  StackPlan plan;
  Snapshot snapshot;
  Nanos span = 0;
  int cpu = 0;  ///< Where the thread last ran.
  Address last_sp = 0;
  bool ran_lately = true;
  bool even_if_asleep = false;
  bool only_if_on_cpu = false;
  bool check_for_write = false;
  std::optional<SchedStat> sched;

  Outcome outcome = Outcome::not_running;
  bool waiting_for_cpu = false;
  bool at_syscall = false;
  bool mended = false;
  bool interrupted = false;
  std::optional<uint64_t> partly_written;  ///< The descriptor.
  std::optional<int> wait_status;          ///< If it ended while we traced it.
};

/// The orders for one CPU in one tick.
struct StopJob {
  static constexpr int kAnyCpu = -1;

  int cpu = kAnyCpu;
  /// Sleep this long on the CPU first, so that a timer there, and nothing the thread does, picks the moment.
  Nanos delay = 0;
  /// If set, it is claimed, and does that sleep on the CPU of the only order. The job itself runs on another.
  std::shared_ptr<Preemptor> preemptor;
  Nanos next_alarm = kNever;
  Nanos issued_at = 0;
  /// What the job's preparation and arrival cost the thread on that CPU.
  Nanos overhead = 0;
  std::vector<StopOrder> orders;
};

}  // namespace pmp
