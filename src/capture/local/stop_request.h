#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "capture/local/local_thread.h"
#include "capture/stack_plan.h"

namespace pmp {

class Preemptor;

/// More runnable threads than this are worth special means to find those that are on a CPU.
constexpr size_t kManyRunnable = 16;

/// A request to stop one thread and copy its stack.
struct StopRequest {
  /// The thread is left alone unless this holds at the moment of the stop.
  enum class Condition : uint8_t {
    on_cpu,
    /// It had its CPU until `preempted_at`. That shows only once it has stopped, so it decides whether the sample
    /// counts.
    preempted,
    runnable,
    none,
  };
  /// What the thread has been doing, which decides how carefully the moment has to be picked.
  enum class Habit : uint8_t {
    rare_bursts,
    busy,
    steady,     ///< Runnable at every tick.
    computing,  ///< Steady, and never found at a system call.
  };

  std::shared_ptr<LocalThread> thread;
  const RegisterLayout* layout = nullptr;
  StackPlan plan;
  Tick tick;
  Nanos span = 0;  ///< The time that the sample stands for.
  Condition condition = Condition::runnable;
  Nanos preempted_at = 0;
  Habit habit = Habit::busy;

  // The thread as it was at the tick. The sampling thread may change `thread` while a stopper reads these.
  int cpu = 0;
  Address last_sp = 0;
  bool ran_lately = true;
  bool was_asleep = false;
  bool wakes_often = false;
  bool competes_for_cpu = false;
  bool waits_for_lock = false;
  bool goes_by_lot = false;  ///< See CpuLottery.
  /// Look at its kernel stack first, also for `call_to_avoid`.
  bool may_be_in_transfer = false;
  std::string_view call_to_avoid;
  RepairOptions repair;
  uint64_t start_time = 0;
  Nanos made_at = 0;
  Nanos ran = 0;                   ///< Its CPU time.
  std::optional<SchedStat> sched;  ///< A stopper keeps this current.

  bool is_steady() const { return habit == Habit::steady || habit == Habit::computing; }
  /// It may be the thread that was interrupted at that time. Of so many such `suspects`, only `stopped` are.
  void suspect(Nanos interrupted_at, ptrdiff_t suspects, ptrdiff_t stopped) {
    condition = Condition::preempted;
    preempted_at = interrupted_at;
    span = span * suspects / stopped;
  }
  /// No stop will follow, so the next tick may ask for another.
  void withdraw() const {
    if (thread) thread->stop_pending = false;
  }
};

template <typename Predicate>
void drop_requests(std::vector<StopRequest>& requests, Predicate is_dropped) {
  std::erase_if(requests, [&](const StopRequest& request) {
    const bool drop = is_dropped(request);
    if (drop) request.withdraw();
    return drop;
  });
}

struct StopResult {
  enum class Outcome : uint8_t {
    not_running,      ///< Left alone.
    waiting_for_cpu,  ///< Left alone.
    in_transfer,      ///< Left alone, as a stop would cut its call short.
    stopped_in_vain,  ///< It turned out not to have had the CPU.
    sampled,
    gone,
    given_up,  ///< It had not stopped when the job was cancelled.
    refused,
  };

  Outcome outcome = Outcome::not_running;
  CallOutcome call;
  Registers registers;
  std::vector<MemoryCopy> memory;
  Nanos hold = 0;
  /// For how long a thread that works in bursts ran on between its poll and the stop. Nothing if the tick froze it.
  std::optional<Nanos> ran_on;
  Nanos ran_on_error = 0;  ///< By how much that can be off.
  /// Such a stop is pulled toward system calls.
  bool from_other_cpu = false;
  std::optional<int> wait_status;  ///< If it ended while pmp traced it.
};

struct ThreadStopTask {
  StopRequest request;
  StopResult result;
};

/// The stops for one CPU in one tick.
struct StopJob {
  static constexpr int kAnyCpu = -1;

  /// Where the stopper runs, and what picks the moment of the stop.
  enum class Strategy : uint8_t {
    at_once,     ///< On the thread's CPU, or on any, as soon as it wakes.
    free_cpu,    ///< On a CPU that the target is not using, as soon as it wakes.
    preemptor,   ///< On such a CPU, when the timer of a Preemptor has taken the thread's CPU.
    tick_timer,  ///< On the thread's CPU, which the timer of the tick has taken already.
    own_timer,   ///< On the thread's CPU, after a sleep of its own.
  };

  int cpu = kAnyCpu;  ///< Where the stopper runs.
  Strategy strategy = Strategy::at_once;
  /// How long the stopper or the preemptor sleeps, so that a timer, and nothing the thread does, picks the moment.
  Nanos delay = 0;
  /// A longer one, to get away from the place at which the thread has at last let pmp have its CPU.
  Nanos delay_if_late = 0;
  /// The thread to sample is the one that the stopper's arrival has interrupted, whichever runs during `delay`.
  bool goes_by_arrival = false;
  Preemptor* preemptor = nullptr;
  Nanos next_alarm = kNever;  ///< For the preemptor.
  Nanos issued_at = 0;
  /// What the job's preparation and arrival cost the thread on that CPU.
  Nanos overhead = 0;
  std::vector<ThreadStopTask> stops;
};

}  // namespace pmp
