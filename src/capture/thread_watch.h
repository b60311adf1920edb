#pragma once

#include <optional>
#include <utility>

#include "capture/snapshot.h"
#include "linux/proc_text.h"

namespace pmp {

/// What polling a thread's files in /proc, tick after tick, has shown. It never involves a stop.
class ThreadWatch {
 public:
  /// A thread that was `there_before` the run has used CPU time that is not the run's.
  ThreadWatch(int pid, int tid, bool there_before) : pid_(pid), tid_(tid), needs_baseline_(there_before) {}

  int tid() const { return tid_; }
  bool is_main() const { return tid_ == pid_; }
  const TaskStat& stat() const { return stat_; }
  const std::optional<SchedStat>& sched() const { return sched_; }
  uint64_t polls() const { return polls_; }
  /// It has spent more than a trifle of recent time on a CPU.
  bool busy() const { return recent_used_ > 0.02 * recent_time_; }
  /// The share of its recent runnable time that it got a CPU for.
  double served() const;
  /// Runnable at each of the last many polls.
  bool steady() const;
  /// It has not run for a while.
  bool parked(const Tick& tick) const;

  /// Adds the tick to the time that the next poll stands for, and says whether to poll it now. Of very many parked
  /// threads only a few are polled in each tick, in turn.
  bool is_due(const Tick& tick, size_t parked_threads);
  /// The time since the last poll.
  Nanos take_span() { return std::exchange(span_, 0); }
  /// Leaves it for the next poll.
  void keep_span(Nanos span) { span_ += span; }
  /// Whether `sched` proves that a thread that was asleep has not woken.
  bool slept_through(const std::optional<SchedStat>& sched) const { return sched && sched == sched_ && asleep_; }
  /// Gives the CPU time since the last poll.
  Nanos observe(const Tick& tick, const TaskStat& stat, const std::optional<SchedStat>& sched);
  /// Whether the next poll can do without `schedstat`. Of a steady thread, only every eighth needs it.
  bool skips_sched();
  /// For such a poll: takes the thread to have run as it did before. The next observe() makes up for the error.
  Nanos extrapolate(const Tick& tick, const TaskStat& stat);
  /// A stop makes a thread wait for its CPU, which is no sign that others compete for that.
  void excuse_wait(Nanos hold) { excused_ += hold; }
  void restart_clock();

  /// The weight of a sample in cpu mode, given the CPU time that such a sample stands for on average.
  Nanos cpu_weight(Nanos expected);

  /// Whether the last snapshot still is this sleeping thread's stack.
  bool can_reuse(const std::optional<Sleep>& sleep);
  /// `stopped`: our own stop is about to make it run.
  void remember_sleep(const std::optional<Sleep>& sleep, bool stopped);
  void forget_sleep() { reusable_.reset(); }

  /// With everything filled in but what needs the target.
  Snapshot snapshot(const Tick& tick, Nanos weight, bool running) const;
  /// Of a sleeper whose last stack is still its stack.
  Snapshot reused_snapshot(const Tick& tick, Nanos weight) const;
  Hold hold(StopCause cause, Nanos length, Nanos time) const { return {cause, tid_, length, time, stat_.name, pid_}; }

 private:
  struct Reusable {
    Address sp;
    Address pc;
    uint64_t last_run;
  };

  void note_poll(const Tick& tick, const TaskStat& stat, Nanos used);

  int pid_;
  int tid_;
  TaskStat stat_;
  std::optional<SchedStat> sched_;
  uint64_t polls_ = 0;
  uint64_t runnable_streak_ = 0;
  bool asleep_ = false;
  Nanos span_ = 0;
  Nanos polled_at_ = 0;
  Nanos active_at_ = -kNever;
  double recent_used_ = 0;
  double recent_time_ = 10.0 * kMillisecond;  ///< So that the first microseconds of use do not make a thread busy.
  double recent_ran_ = 0;
  double recent_waited_ = 0;
  Nanos excused_ = 0;

  bool needs_baseline_;
  Nanos ran_ = 0;
  Nanos extrapolated_ = 0;  ///< Since `ran_` was read.
  uint64_t skipped_scheds_ = 0;
  Nanos unaccounted_ = 0;  ///< CPU time used, less the weights given.
  Nanos debt_ = 0;         ///< That, as it was at the last sample.
  std::optional<Reusable> reusable_;
};

}  // namespace pmp
