#include "capture/local/stop_planner.h"

#include <algorithm>

#include "capture/local/preemptor.h"

namespace pmp {

using Condition = StopRequest::Condition;
using Habit = StopRequest::Habit;
using Strategy = StopJob::Strategy;

namespace {

/// If it is clear which thread the tick's timer has interrupted, if any, drops the others on that CPU. A later moment
/// would miss the start of that thread's work, or all of it, as the scheduler often gives the CPU back to another.
void keep_the_interrupted(std::vector<StopRequest>& requests, const StopPlanner::Situation& situation) {
  const auto is_here = [&](const StopRequest& each) { return each.cpu == situation.here; };
  const auto is_awake_here = [&](const StopRequest& each) { return is_here(each) && !each.was_asleep; };
  const auto is_in_short_job = [&](const StopRequest& each) {
    return is_here(each) && each.goes_by_lot && each.ran_lately && each.sched;
  };
  if (std::ranges::count_if(requests, is_in_short_job) == 1) {
    drop_requests(requests, [&](const StopRequest& each) { return is_here(each) && !is_in_short_job(each); });
    StopRequest& request = *std::ranges::find_if(requests, is_here);
    request.condition = Condition::preempted;
    request.preempted_at = situation.alarm;
  } else if (std::ranges::count_if(requests, is_awake_here) <= 1) {
    drop_requests(requests, [&](const StopRequest& each) { return is_here(each) && each.was_asleep; });
  }
}

}  // namespace

std::vector<StopJob> StopPlanner::group(std::vector<StopRequest> requests, const Situation& situation) const {
  // What a lock's holder is doing has to be seen before it lets go. Until then its waiters stay as they are.
  std::stable_partition(requests.begin(), requests.end(),
                        [](const StopRequest& request) { return !request.waits_for_lock; });
  std::vector<StopJob> jobs;
  for (StopRequest& request : requests) {
    const bool asleep = request.condition == Condition::none;
    // A real-time thread that outranks a stopper would starve it on its own CPU.
    const int cpu = asleep || situation.real_time == RealTime::above_pmp ? StopJob::kAnyCpu : request.cpu;
    const auto shared = std::find_if(jobs.begin(), jobs.end(), [&](const StopJob& job) {
      return job.cpu == cpu && (!options_.wall || (asleep && job.stops[0].request.condition == Condition::none));
    });
    StopJob& job = shared != jobs.end() ? *shared : jobs.emplace_back(StopJob{cpu});
    if (job.stops.size() == kManyRunnable) job.stops.reserve(requests.size());
    job.stops.push_back({std::move(request)});
  }
  // On our own CPU, the timer of this tick has picked the moment already. That lasts until we wait for another job.
  std::stable_partition(jobs.begin(), jobs.end(), [&](const StopJob& job) { return job.cpu == situation.here; });
  return jobs;
}

/// Waking a stopper from another CPU has the same bias as a stop from there. That does not matter to a lone thread that
/// makes no system calls, or whose bursts are so rare that the delay would lose them.
bool StopPlanner::needs_timer(const StopJob& job) const {
  const StopRequest& first = job.stops[0].request;
  if (options_.once || job.cpu == StopJob::kAnyCpu) return false;
  if (job.stops.size() > 1 || first.condition == Condition::on_cpu) return true;
  return first.habit == Habit::busy || first.habit == Habit::steady;
}

Strategy StopPlanner::choose(const StopJob& job, const Situation& situation, bool is_first, bool here_is_free) {
  const bool alone = job.stops.size() == 1;
  if (is_first && alone && situation.woken_by_timer && job.cpu == situation.here) return Strategy::tick_timer;
  if (needs_timer(job)) {
    const bool can_preempt = alone && here_is_free && situation.real_time == RealTime::none;
    return can_preempt && claim_(job.cpu) ? Strategy::preemptor : Strategy::own_timer;
  }
  // Where the bias does not matter, the hold is shortest from a CPU that the target is not using.
  return here_is_free && job.stops[0].request.habit == Habit::computing ? Strategy::free_cpu : Strategy::at_once;
}

std::vector<StopJob> StopPlanner::plan(std::vector<StopRequest> requests, Situation situation) {
  const Tick& tick = situation.tick;
  // Then the scheduler has picked the moment, and it does so at certain system calls, such as one for the CPU time.
  const bool must_wait = situation.is_late && std::ranges::any_of(requests, [&](const StopRequest& request) {
                           return request.cpu == situation.here && request.is_steady();
                         });
  if (must_wait) situation.woken_by_timer = false;
  if (situation.woken_by_timer && !options_.wall) keep_the_interrupted(requests, situation);
  const bool here_is_free = std::none_of(requests.begin(), requests.end(),
                                         [&](const StopRequest& request) { return request.cpu == situation.here; });
  std::vector<StopJob> jobs = group(std::move(requests), situation);
  for (StopJob& job : jobs) {
    const bool is_first = &job == jobs.data();
    if (job.cpu == situation.here) job.overhead = std::exchange(situation.spent_here, 0);
    job.strategy = choose(job, situation, is_first, here_is_free);

    const bool timed = job.strategy == Strategy::own_timer || job.strategy == Strategy::preemptor;
    if (timed) {
      // At the highest rates, the whole job has to fit into a slot.
      const Nanos longest = std::clamp(tick.span / 8, 10 * kMicrosecond, 50 * kMicrosecond);
      job.delay = std::uniform_int_distribution<Nanos>(longest * 2 / 5, longest)(random_);
    }
    if (job.cpu == situation.here) {
      const Nanos longest = std::min(tick.span / 4, 2 * kMillisecond);
      job.delay_if_late = std::uniform_int_distribution<Nanos>(longest / 16, longest)(random_);
      if (must_wait && timed) job.delay = job.delay_if_late;
    }
    // Only a sleep on the thread's CPU can show which thread has that CPU.
    for (auto& [request, result] : job.stops) {
      if (request.condition == Condition::on_cpu && !timed) request.condition = Condition::runnable;
      if (timed && !options_.wall && job.stops.size() > 1) request.condition = Condition::on_cpu;
    }
    if (job.strategy == Strategy::free_cpu || job.strategy == Strategy::preemptor) job.cpu = situation.here;
    // An alarm that no stop follows interrupts the thread all the same. And later jobs wait for their turn, whose time
    // is unknown.
    if (job.strategy == Strategy::preemptor && is_first && job.stops[0].request.is_steady() && tick.next_at != kNever &&
        tick.span > 4 * Preemptor::kAlarmLead) {
      job.next_alarm = tick.next_at + Preemptor::kAlarmLead;
    }
  }
  return jobs;
}

std::set<int> steadily_used_cpus(const std::vector<StopRequest>& requests) {
  std::set<int> cpus;
  for (const StopRequest& request : requests) {
    if (request.is_steady()) cpus.insert(request.cpu);
  }
  return cpus;
}

}  // namespace pmp
