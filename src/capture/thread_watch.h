#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "capture/cost_meter.h"
#include "capture/ledger.h"
#include "capture/snapshot.h"
#include "linux/proc_text.h"

namespace pmp {

/// What polling a thread's files in /proc, tick after tick, has shown. It never involves a stop.
class ThreadWatch {
 public:
  /// A thread that was `there_before` the run has used CPU time that is not the run's.
  ThreadWatch(int pid, int tid, bool there_before, std::shared_ptr<SharedLedgers> shared = nullptr)
      : pid_(pid), tid_(tid), needs_baseline_(there_before), shared_ledgers_(std::move(shared)) {}

  int tid() const { return tid_; }
  bool is_main() const { return tid_ == pid_; }
  const TaskStat& stat() const { return stat_; }
  const std::optional<SchedStat>& sched() const { return sched_; }
  uint64_t polls() const { return polls_; }
  /// It has spent more than a trifle of recent time on a CPU.
  bool busy() const { return recent_used_ > 0.02 * recent_time_; }
  /// The share of its recent runnable time that it got a CPU for.
  double served() const;
  /// At how many polls in a row it has been runnable.
  uint64_t runnable_streak() const { return runnable_streak_; }
  /// Runnable at each of the last many polls.
  bool steady() const;
  /// How long it has a CPU at a time, on average. 0 if that is not known.
  Nanos usual_burst() const { return sched_ ? sched_->mean_burst() : 0; }
  /// The share of a `hold` that it would have slept through, if the stop found it asleep. More of the sleep is left if
  /// the thread was seen awake shortly before.
  double sleeps_through(Nanos hold, Nanos awake_ago = kNever) const;
  /// The share of its present burst of work that a stop skips if it comes so late.
  double share_skipped(Nanos lateness, const Tick& tick) const;
  bool has_run_within(const Tick& tick, Nanos time) const { return tick.time - active_at_ <= time; }
  /// It has not run for a while.
  bool parked(const Tick& tick) const;
  /// After the first poll, with the text of /proc/uptime. A thread that has run often for its age does not begin as a
  /// parked one, whose rare samples would each stand for many ticks.
  void note_age(std::string_view uptime);
  /// Says how the thread runs and waits when nothing profiles it. The first poll does that too, but behind a slow
  /// link it comes after seconds of pmp's own work, and so only fills in what no earlier reading has shown.
  void note_past(const SchedStat& life);

  /// Adds the tick to the time that the next poll stands for, and says whether to poll it now. Of very many parked
  /// threads only a few are polled in each tick, in turn.
  bool is_due(const Tick& tick, size_t parked_threads);
  /// The time since the last poll.
  Nanos take_span() { return std::exchange(span_, 0); }
  /// Leaves it for the next poll.
  void keep_span(Nanos span) { span_ += span; }
  /// Whether `sched` proves that a thread that was asleep has not woken.
  bool slept_through(const std::optional<SchedStat>& sched) const { return sched && sched == sched_ && asleep_; }
  /// Gives the CPU time since the last poll. Polls that may come well after their ticks all have to say when the
  /// files were read, on any one clock.
  Nanos observe(const Tick& tick, const TaskStat& stat, const std::optional<SchedStat>& sched,
                std::optional<Nanos> read_at = std::nullopt);
  /// The next poll is the first since the clock was started, and its CPU time is not the run's.
  bool needs_baseline() const { return needs_baseline_; }
  /// Whether the next poll can do without `schedstat`. Of a steady thread, only every eighth needs it.
  bool skips_sched();
  /// For such a poll: takes the thread to have run as it did before. The next observe() makes up for the error.
  Nanos extrapolate(const Tick& tick, const TaskStat& stat);
  /// For a poll that has shown only whether it is runnable.
  void glance(bool runnable) { stat_.state = runnable ? 'R' : 'S'; }
  // Each gives what the polls have shown since its last call.
  ThreadUsage take_usage() { return {pid_, tid_, stat_.name, std::exchange(usage_, {})}; }
  Delays take_delays() { return std::exchange(delays_, {}); }
  /// A stop makes a thread wait for its CPU, which is no sign that others compete for that.
  void excuse_wait(Nanos hold) { excused_ += hold; }
  /// For a stop of all threads, which wakes the sleepers among them too.
  void note_stop_of_all() { ++recent_stops_; }
  /// Such stops explain most of the times that it has had a CPU lately.
  bool is_mostly_woken_by_stops() const;
  void restart_clock();

  /// The weight of a sample in cpu mode, given the CPU time that such a sample stands for on average.
  Nanos cpu_weight(Nanos expected) { return ledger().weigh(expected); }
  /// For a thread that is not sampled: other threads' samples must not stand for its time.
  void keep_own_ledger() { shared_ledgers_.reset(); }

  /// Whether the last snapshot still is this sleeping thread's stack.
  bool can_reuse(const std::optional<Sleep>& sleep);
  /// `stopped`: our own stop is about to make it run.
  void remember_sleep(const std::optional<Sleep>& sleep, bool stopped);
  void forget_sleep() { reusable_.reset(); }

  /// Says which system call the thread sleeps in, for its snapshots from now on. `sleep` is nothing if it is in none.
  void note_sleep(const std::optional<Sleep>& sleep, std::string_view call);
  /// For the target to fill in its memory, at each tick at which the thread sleeps.
  std::optional<LockWait>& lock_wait() { return lock_wait_; }

  /// With everything filled in but what needs the target. The kernel does not say whether a runnable thread has a CPU
  /// at one moment, so such snapshots are marked as waiting in the proportion that it has counted lately.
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

  void note_poll(const Tick& tick, const TaskStat& stat, Nanos used, Nanos elapsed);
  void note_delays(Nanos read_at, const TaskStat& stat, double ran, double waited);
  /// Unlike usual_burst(), from before pmp's stops cut the bursts into pieces, if that is known.
  double whole_burst() const { return static_cast<double>(burst_before_ > 0 ? burst_before_ : usual_burst()); }
  void choose_ledger(const Tick& tick, Nanos used);
  Ledger& ledger();

  int pid_;
  int tid_;
  TaskStat stat_;
  std::optional<SchedStat> sched_;
  uint64_t polls_ = 0;
  uint64_t runnable_streak_ = 0;
  bool asleep_ = false;
  Nanos span_ = 0;
  Nanos polled_at_ = 0;
  std::optional<Nanos> read_at_;
  Nanos active_at_ = -kNever;
  double recent_used_ = 0;
  double recent_time_ = 10.0 * kMillisecond;  ///< So that the first microseconds of use do not make a thread busy.
  double recent_ran_ = 0;
  double recent_waited_ = 0;
  double recent_runs_ = 0;
  double recent_stops_ = 0;
  Nanos excused_ = 0;
  Nanos burst_before_ = 0;
  /// Its waits for a CPU before the run, as a multiple of its CPU time.
  std::optional<double> usual_waits_;

  bool needs_baseline_;
  Nanos ran_ = 0;
  Nanos counted_user_ = 0;
  Nanos counted_system_ = 0;
  Nanos extrapolated_ = 0;  ///< Since `ran_` was read.
  uint64_t skipped_scheds_ = 0;
  /// The time of the last `schedstat`, if the thread has been runnable at each poll since.
  std::optional<Nanos> runnable_since_;
  Usage usage_;
  Delays delays_;
  double total_used_ = 0;
  double total_time_ = 0;
  Ledger own_ledger_;
  std::shared_ptr<SharedLedgers> shared_ledgers_;
  std::optional<Nanos> shared_burst_;  ///< Picks one of those. Nothing while the thread uses its own.
  Nanos ledger_chosen_at_ = 0;
  std::optional<Reusable> reusable_;
  std::string_view sleeps_in_;
  Address sleeps_at_ = 0;
  std::optional<LockWait> lock_wait_;
};

}  // namespace pmp
