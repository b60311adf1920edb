#include "capture/local/stop_moment.h"

#include <ctime>
#include <utility>
#include <vector>

#include "capture/local/scheduling.h"

namespace pmp {
namespace {

/// Sleeps on this CPU, and gives the time at which its timer took it back from whatever ran meanwhile.
Nanos sleep_here(StopJob& job, Nanos arrived) {
  const Nanos leaving = now();
  job.overhead += leaving - arrived;
  const timespec alarm = to_timespec(leaving + job.delay);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &alarm, nullptr);
  const Nanos back = now();
  job.overhead += switching_cost(back - leaving - job.delay);
  return back;
}

Nanos find_the_running(StopJob& job, Nanos arrived) {
  // Of very many, the one that has the CPU is as a rule among those that had it lately. Those are tried first.
  const bool many = job.stops.size() > kManyRunnable;
  for (bool second_try = false;; second_try = true) {
    std::vector<ThreadStopTask*> watched;
    for (ThreadStopTask& stop : job.stops) {
      if (!must_be_on_cpu(stop.request)) continue;
      stop.result.outcome = StopResult::Outcome::waiting_for_cpu;
      if (many && !second_try && !stop.request.ran_lately) continue;
      if (has_run(stop.request) || !second_try) watched.push_back(&stop);
    }
    if (second_try && watched.empty()) return arrived;
    arrived = sleep_here(job, arrived);
    bool found = false;
    for (ThreadStopTask* stop : watched) {
      if (!has_run(stop->request)) continue;
      stop->result.outcome = StopResult::Outcome::not_running;
      found = true;
    }
    if (found || second_try || !many) return arrived;
  }
}

/// If the scheduler has passed over the thread that our arrival interrupted, that one is still where it was. Then the
/// first that it may be stands for all such, as their order is random.
Nanos find_the_interrupted(StopJob& job, Nanos arrived) {
  for (auto& [request, result] : job.stops) {
    if (!must_be_on_cpu(request)) continue;
    result.outcome = StopResult::Outcome::waiting_for_cpu;
    request.ran_lately = has_run(request) || (request.ran_lately && !request.was_asleep);
  }
  const Nanos back = sleep_here(job, arrived);
  std::vector<ThreadStopTask*> suspects;
  bool found = false;
  for (ThreadStopTask& task : job.stops) {
    if (!must_be_on_cpu(task.request)) continue;
    const auto before = task.request.sched;
    if (!has_run(task.request)) {
      if (task.request.ran_lately) suspects.push_back(&task);
    } else if (lost_cpu_within(back - job.issued_at, before, task.request.sched)) {
      task.result.outcome = StopResult::Outcome::not_running;
      found = true;
    }
  }
  if (found || suspects.empty()) return back;
  auto& [request, result] = *suspects[0];
  result.outcome = StopResult::Outcome::not_running;
  request.suspect(job.issued_at, std::ssize(suspects), 1);
  return back;
}

}  // namespace

bool has_run(StopRequest& request) {
  const auto sched = request.thread->read_sched();
  return std::exchange(request.sched, sched) != sched;
}

bool must_be_on_cpu(const StopRequest& request) {
  return request.condition == StopRequest::Condition::on_cpu && request.sched;
}

bool lost_cpu_within(Nanos time, const std::optional<SchedStat>& before, const std::optional<SchedStat>& after) {
  return before && after && after->waited - before->waited + after->ran - before->ran < time;
}

bool has_missed_the_tick(StopJob& job, Nanos arrived) {
  StopRequest& request = job.stops[0].request;
  return job.strategy == StopJob::Strategy::tick_timer && request.is_steady() &&
         was_kept_waiting(arrived - job.issued_at, 0) && has_run(request);
}

bool has_only_just_woken(const StopJob& job) {
  const StopRequest& request = job.stops[0].request;
  return job.strategy == StopJob::Strategy::tick_timer && request.wakes_often && !request.thread->was_preempted();
}

Nanos pick_moment(StopJob& job, Nanos arrived) {
  job.delay = settling_time(job.delay, arrived - job.issued_at);
  return job.goes_by_arrival ? find_the_interrupted(job, arrived) : find_the_running(job, arrived);
}

}  // namespace pmp
