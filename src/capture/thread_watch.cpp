#include "capture/thread_watch.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pmp {
namespace {

constexpr Nanos kParkedAfter = kSecond;
constexpr size_t kParkedPollsPerTick = 24;
constexpr uint64_t kSteadyAfter = 16;
/// The CPU time after which a thread's waits and bursts so far are taken to be typical.
constexpr Nanos kWaitsKnownAfter = 500 * kMillisecond;
constexpr Nanos kBurstsKnownAfter = 10 * kMillisecond;
/// Of the averages over recent ticks: how much of the past each tick keeps.
constexpr double kDecay = 0.9;
constexpr double kSlowDecay = 0.97;
/// A stop schedules a sleeper twice: to stop, and to go back to sleep.
constexpr uint64_t kRunsForAStop = 2;

}  // namespace

double ThreadWatch::served() const {
  return recent_ran_ + recent_waited_ > 0 ? recent_ran_ / (recent_ran_ + recent_waited_) : 1;
}

bool ThreadWatch::steady() const { return runnable_streak_ >= kSteadyAfter; }

double ThreadWatch::sleeps_through(Nanos hold, Nanos awake_ago) const {
  if (total_used_ <= 0) return 1;
  const double sleep = whole_burst() * std::max(total_time_ / total_used_ - 1, 0.0);
  const auto length = static_cast<double>(hold);
  // The rest of the sleep is taken to be anything from `least` to `least + sleep`.
  const double least = std::max(sleep - static_cast<double>(awake_ago), 0.0) / 2;
  if (length <= least) return 1;
  const double beyond = std::min(length - least, sleep);
  return (least + beyond * (1 - ratio(beyond, sleep) / 2)) / length;
}

double ThreadWatch::share_skipped(Nanos lateness, const Tick& tick) const {
  const double seen_running =
      static_cast<double>(runnable_streak_ - std::min<uint64_t>(runnable_streak_, 1)) * static_cast<double>(tick.span);
  return std::min(ratio(lateness, std::max(whole_burst(), seen_running)), 1.0);
}

bool ThreadWatch::parked(const Tick& tick) const { return polls_ > 0 && !has_run_within(tick, kParkedAfter); }

void ThreadWatch::note_age(std::string_view uptime) {
  constexpr uint64_t kRunsToStartAndAttach = 8;
  const Nanos age = stat_.age(uptime);
  if (age > 0 && sched_ && sched_->runs > kRunsToStartAndAttach + static_cast<uint64_t>(age / kParkedAfter))
    active_at_ = polled_at_;
}

void ThreadWatch::note_past(const SchedStat& life) {
  if (!usual_waits_ && life.ran > kWaitsKnownAfter) usual_waits_ = ratio(life.waited, life.ran);
  if (burst_before_ == 0 && life.ran > kBurstsKnownAfter) burst_before_ = life.mean_burst();
}

bool ThreadWatch::is_mostly_woken_by_stops() const {
  // Now and then a sleeper loses its CPU on the way, and needs one more.
  constexpr double kSpareRuns = 0.5;
  return sched_ && recent_stops_ > 0 && recent_runs_ <= (kRunsForAStop + kSpareRuns) * (recent_stops_ + 1);
}

bool ThreadWatch::is_due(const Tick& tick, size_t parked_threads) {
  span_ += tick.span;
  const size_t turns = (parked_threads + kParkedPollsPerTick - 1) / kParkedPollsPerTick;
  return turns <= 1 || !parked(tick) || (tick.index + static_cast<uint64_t>(tid_)) % turns == 0;
}

Nanos ThreadWatch::observe(const Tick& tick, const TaskStat& stat, const std::optional<SchedStat>& sched,
                           std::optional<Nanos> read_at) {
  const Nanos ran = sched ? sched->ran : stat.cpu_time;
  // The counters go back when another thread's exec takes over this id.
  const Nanos used = needs_baseline_ || ran < ran_ ? 0 : ran - ran_;
  if (needs_baseline_ && polls_ == 0 && sched) note_past(*sched);
  if (sched && !needs_baseline_) {
    const Nanos waited = std::max<Nanos>(sched->waited - (sched_ ? sched_->waited : 0), 0);
    note_delays(read_at.value_or(tick.time), stat, static_cast<double>(used), static_cast<double>(waited));
    const uint64_t runs = sched_ ? sched->runs - std::min(sched_->runs, sched->runs) : 0;
    recent_runs_ = (recent_runs_ + static_cast<double>(runs)) * kSlowDecay;
    recent_stops_ *= kSlowDecay;
    recent_ran_ = recent_ran_ * kDecay + static_cast<double>(used);
    recent_waited_ =
        recent_waited_ * kDecay + static_cast<double>(std::max<Nanos>(waited - std::exchange(excused_, 0), 0));
  }
  // A poll between ticks has no time of its own.
  const bool has_time = read_at || tick.span > 0;
  runnable_since_ = sched && stat.runnable() && has_time ? std::optional(read_at.value_or(tick.time)) : std::nullopt;
  const Nanos more = used - std::exchange(extrapolated_, 0);
  if (!needs_baseline_) {
    usage_ += {used, std::max<Nanos>(stat.user_time() - counted_user_, 0),
               std::max<Nanos>(stat.system_time - counted_system_, 0)};
  }
  needs_baseline_ = false;
  ran_ = ran;
  sched_ = sched;
  counted_user_ = stat.user_time();
  counted_system_ = stat.system_time;
  // The run's clock stands still for the polls before its first tick, which can take seconds behind a slow link.
  const std::optional<Nanos> read_before = std::exchange(read_at_, read_at);
  note_poll(tick, stat, more,
            tick.span == 0 && read_before && read_at ? *read_at - *read_before : tick.time - polled_at_);
  return more;
}

void ThreadWatch::note_delays(Nanos read_at, const TaskStat& stat, double ran, double waited) {
  const double running_share = std::min(ratio(total_used_, total_time_), 1.0);
  const double usual = usual_waits_.value_or(0);
  Delays more{waited};
  if (runnable_since_ && stat.runnable() && runnable_streak_ >= std::min(polls_, kSteadyAfter)) {
    // The counters lag, so one step may be negative. The next makes up for it.
    const auto time = static_cast<double>(read_at - *runnable_since_);
    more = {waited, time, waited, time - ran - waited, time * usual / (1 + usual)};
  } else if (usual_waits_) {
    more.lost_by_sleepers = (waited - ran * usual) * running_share;
  }
  if (ran > 0) more.cpus = uint64_t{1} << (static_cast<unsigned>(stat.cpu) % 64);
  more.busy_cpu = ran * running_share;
  delays_.add(more);
}

bool ThreadWatch::skips_sched() {
  constexpr uint64_t kMostInARow = 7;
  const bool skip = sched_ && steady() && !needs_baseline_ && skipped_scheds_ < kMostInARow;
  skipped_scheds_ = skip ? skipped_scheds_ + 1 : 0;
  return skip;
}

Nanos ThreadWatch::extrapolate(const Tick& tick, const TaskStat& stat) {
  const auto used = needs_baseline_ ? 0 : static_cast<Nanos>(static_cast<double>(tick.span) * served());
  extrapolated_ += used;
  note_poll(tick, stat, used, tick.time - polled_at_);
  return used;
}

void ThreadWatch::note_poll(const Tick& tick, const TaskStat& stat, Nanos used, Nanos elapsed) {
  const auto time = static_cast<double>(std::max<Nanos>(elapsed, 0));
  recent_used_ = recent_used_ * kDecay + static_cast<double>(used);
  recent_time_ = recent_time_ * kDecay + time;
  total_used_ += static_cast<double>(used);
  total_time_ += polls_ > 0 ? time : 0;
  if (!stat.runnable()) runnable_since_.reset();
  if (used > 0 || stat.runnable()) active_at_ = tick.time;
  runnable_streak_ = stat.runnable() ? runnable_streak_ + 1 : 0;
  asleep_ = !stat.runnable() && stat.state != 't';
  choose_ledger(tick, used);
  ledger().charge(used);
  polled_at_ = tick.time;
  stat_ = stat;
  ++polls_;
}

void ThreadWatch::restart_clock() {
  needs_baseline_ = true;
  span_ = extrapolated_ = 0;
  usage_ = {};
  delays_ = {};
  own_ledger_ = {};
  if (shared_ledgers_) shared_ledgers_->clear();
}

void ThreadWatch::choose_ledger(const Tick& tick, Nanos used) {
  // Only between bursts. Otherwise one ledger would get a burst's samples and the other its CPU time.
  constexpr Nanos kLongestBurst = 100 * kMillisecond;
  if (used > 0 && tick.time - ledger_chosen_at_ < kLongestBurst) return;
  ledger_chosen_at_ = tick.time;
  // Much of a young thread's time may come after its last poll, where no ledger hears of it.
  constexpr double kYoungFor = 100.0 * kMillisecond;
  constexpr double kSeldom = 0.1;
  // One that is always runnable runs so seldom only in a crowd.
  constexpr double kSeldomIfSteady = 0.01;
  const bool shares = total_time_ > kYoungFor && total_used_ < (steady() ? kSeldomIfSteady : kSeldom) * total_time_;
  shared_burst_ = shares ? std::optional(usual_burst()) : std::nullopt;
}

Ledger& ThreadWatch::ledger() {
  return shared_ledgers_ && shared_burst_ ? shared_ledgers_->for_bursts_of(*shared_burst_) : own_ledger_;
}

bool ThreadWatch::can_reuse(const std::optional<Sleep>& sleep) {
  const bool same = reusable_ && sched_ && asleep_ && sched_->runs <= reusable_->last_run &&
                    (!sleep || (sleep->sp == reusable_->sp && sleep->pc == reusable_->pc));
  if (same) reusable_->last_run = sched_->runs;
  return same;
}

void ThreadWatch::remember_sleep(const std::optional<Sleep>& sleep, bool stopped) {
  if (sched_) reusable_ = {sleep ? sleep->sp : 0, sleep ? sleep->pc : 0, sched_->runs + (stopped ? kRunsForAStop : 0)};
}

void ThreadWatch::note_sleep(const std::optional<Sleep>& sleep, std::string_view call) {
  const Address pc = sleep ? sleep->pc : 0;
  // After a stop, some sleeps go on under this name.
  if (call != "restart_syscall" || pc != sleeps_at_) sleeps_in_ = call;
  sleeps_at_ = pc;
  lock_wait_ = sleep ? LockWait::of(*sleep, sleeps_in_) : std::nullopt;
}

Snapshot ThreadWatch::reused_snapshot(const Tick& tick, Nanos weight) const {
  Snapshot reused = snapshot(tick, weight, false);
  reused.reused = true;
  return reused;
}

Snapshot ThreadWatch::snapshot(const Tick& tick, Nanos weight, bool running) const {
  Snapshot snapshot;
  snapshot.pid = pid_;
  snapshot.tid = tid_;
  snapshot.thread_name = stat_.name;
  snapshot.tick = tick;
  snapshot.weight = weight;
  snapshot.running = running;
  // Multiples of the golden ratio spread evenly.
  const double place =
      std::fmod(static_cast<double>(tick.index + static_cast<uint64_t>(tid_)) * std::numbers::phi, 1.0);
  snapshot.waiting_for_cpu = running && place >= served();
  if (running) return snapshot;
  snapshot.call = sleeps_in_;
  snapshot.lock = lock_wait_;
  return snapshot;
}

}  // namespace pmp
