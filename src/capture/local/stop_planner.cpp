#include "capture/local/stop_planner.h"

#include <algorithm>
#include <functional>

#include "capture/local/preemptor.h"

namespace pmp {

using Condition = StopRequest::Condition;
using Habit = StopRequest::Habit;
using Strategy = StopJob::Strategy;

/// The tick's timer has frozen this CPU. A later moment would be biased, as the scheduler then chooses anew, and is the
/// likelier to pass over a thread the longer that has worked since it woke. That is harmless only if none ever sleeps.
/// No file says which thread was interrupted, so each that may have been is stopped, and then it shows.
void StopPlanner::keep_the_interrupted(std::vector<StopRequest>& requests, const Situation& situation) {
  constexpr ptrdiff_t kMostStops = 3;
  const auto is_here = [&](const StopRequest& each) { return each.cpu == situation.here; };
  const auto any_here = [&](auto holds) {
    return std::ranges::any_of(requests, [&](const StopRequest& each) { return is_here(each) && holds(each); });
  };
  drop_requests(requests, [&](const StopRequest& each) {
    return is_here(each) && (each.was_asleep || (!each.ran_lately && !each.is_steady()));
  });
  if (any_here([](const StopRequest& each) { return !each.sched; })) return;
  const bool has_bursts = any_here([](const StopRequest& each) { return !each.is_steady(); });
  if (!has_bursts && std::ranges::count_if(requests, is_here) > 1) return;
  drop_requests(requests, [&](const StopRequest& each) { return is_here(each) && !each.ran_lately; });

  const ptrdiff_t suspects = std::ranges::count_if(requests, is_here);
  const auto first = std::stable_partition(requests.begin(), requests.end(), std::not_fn(is_here));
  if (suspects == 1 && first->condition == Condition::runnable && !first->goes_by_lot) return;
  std::shuffle(first, requests.end(), random_);
  // Those that are drawn stand for the others.
  for (ptrdiff_t stops = suspects; stops > kMostStops; --stops) {
    requests.back().withdraw();
    requests.pop_back();
  }
  for (StopRequest& request : requests) {
    if (is_here(request)) request.suspect(situation.alarm, suspects, std::min(suspects, kMostStops));
  }
}

/// For the same reason, on another CPU.
void StopPlanner::choose_by_arrival(StopJob& job) {
  const auto is_steady = [](const ThreadStopTask& task) { return task.request.is_steady(); };
  job.goes_by_arrival = job.stops.size() <= kManyRunnable && !std::ranges::all_of(job.stops, is_steady);
  if (job.goes_by_arrival) std::shuffle(job.stops.begin(), job.stops.end(), random_);
}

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
      if (job.cpu != cpu || request.condition == Condition::preempted) return false;
      return !options_.wall || (asleep && job.stops[0].request.condition == Condition::none);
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
  const bool is_frozen = (is_first && alone) || job.stops[0].request.condition == Condition::preempted;
  if (is_frozen && situation.woken_by_timer && job.cpu == situation.here) return Strategy::tick_timer;
  if (needs_timer(job)) {
    const StopRequest& first = job.stops[0].request;
    const bool can_preempt = alone && here_is_free && situation.real_time == RealTime::none &&
                             (first.is_steady() || !first.competes_for_cpu);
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
    if (job.strategy == Strategy::own_timer && job.cpu != situation.here && !options_.wall) choose_by_arrival(job);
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
