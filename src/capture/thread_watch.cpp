#include "capture/thread_watch.h"

#include <algorithm>

namespace pmp {
namespace {

constexpr Nanos kParkedAfter = kSecond;
constexpr size_t kParkedPollsPerTick = 24;
constexpr uint64_t kSteadyAfter = 16;
/// Of the averages over recent ticks: how much of the past each tick keeps.
constexpr double kDecay = 0.9;

}  // namespace

double ThreadWatch::served() const {
  return recent_ran_ + recent_waited_ > 0 ? recent_ran_ / (recent_ran_ + recent_waited_) : 1;
}

bool ThreadWatch::steady() const { return runnable_streak_ >= kSteadyAfter; }

bool ThreadWatch::parked(const Tick& tick) const { return polls_ > 0 && tick.time - active_at_ > kParkedAfter; }

bool ThreadWatch::is_due(const Tick& tick, size_t parked_threads) {
  span_ += tick.span;
  const size_t turns = (parked_threads + kParkedPollsPerTick - 1) / kParkedPollsPerTick;
  return turns <= 1 || !parked(tick) || (tick.index + static_cast<uint64_t>(tid_)) % turns == 0;
}

Nanos ThreadWatch::observe(const Tick& tick, const TaskStat& stat, const std::optional<SchedStat>& sched) {
  const Nanos ran = sched ? sched->ran : stat.cpu_time;
  // The counters go back when another thread's exec takes over this id.
  const Nanos used = needs_baseline_ || ran < ran_ ? 0 : ran - ran_;
  if (sched && !needs_baseline_) {
    const Nanos waited = std::max<Nanos>(sched->waited - (sched_ ? sched_->waited : 0) - std::exchange(excused_, 0), 0);
    recent_ran_ = recent_ran_ * kDecay + static_cast<double>(used);
    recent_waited_ = recent_waited_ * kDecay + static_cast<double>(waited);
  }
  const Nanos more = used - std::exchange(extrapolated_, 0);
  needs_baseline_ = false;
  ran_ = ran;
  sched_ = sched;
  note_poll(tick, stat, more);
  return more;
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
  note_poll(tick, stat, used);
  return used;
}

void ThreadWatch::note_poll(const Tick& tick, const TaskStat& stat, Nanos used) {
  recent_used_ = recent_used_ * kDecay + static_cast<double>(used);
  recent_time_ = recent_time_ * kDecay + static_cast<double>(std::max<Nanos>(tick.time - polled_at_, 0));
  if (used > 0 || stat.runnable()) active_at_ = tick.time;
  runnable_streak_ = stat.runnable() ? runnable_streak_ + 1 : 0;
  asleep_ = !stat.runnable() && stat.state != 't';
  unaccounted_ += used;
  polled_at_ = tick.time;
  stat_ = stat;
  ++polls_;
}

void ThreadWatch::restart_clock() {
  needs_baseline_ = true;
  span_ = unaccounted_ = debt_ = extrapolated_ = 0;
}

Nanos ThreadWatch::cpu_weight(Nanos expected) {
  // The CPU time since the last sample would be the obvious weight, and is biased: it is larger late in a burst
  // than early in it. So each sample gets the expected time, and the difference to the truth is paid off slowly,
  // as it stood one sample ago.
  constexpr Nanos kPayOffOver = 12;
  const Nanos weight =
      std::max<Nanos>(std::clamp(expected + debt_ / kPayOffOver, expected / 20, expected * 4), kMicrosecond);
  unaccounted_ -= weight;
  debt_ = unaccounted_;
  return weight;
}

bool ThreadWatch::can_reuse(const std::optional<Sleep>& sleep) {
  const bool same = reusable_ && sched_ && asleep_ && sched_->runs <= reusable_->last_run &&
                    (!sleep || (sleep->sp == reusable_->sp && sleep->pc == reusable_->pc));
  if (same) reusable_->last_run = sched_->runs;
  return same;
}

void ThreadWatch::remember_sleep(const std::optional<Sleep>& sleep, bool stopped) {
  // A stop schedules a sleeper twice: to stop, and to go back to sleep.
  if (sched_) reusable_ = {sleep ? sleep->sp : 0, sleep ? sleep->pc : 0, sched_->runs + (stopped ? 2 : 0)};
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
  return snapshot;
}

}  // namespace pmp
