#include "capture/local/job_planner.h"

#include <algorithm>

namespace pmp {
namespace {

bool is_free_of_syscalls(const StopOrder& order) {
  constexpr uint64_t kStopsToBeSure = 48;
  return order.thread->stops_since_syscall >= kStopsToBeSure && order.thread->watch.steady() && !order.check_for_write;
}

}  // namespace

std::vector<StopJob> JobPlanner::plan(std::vector<StopOrder> orders, Situation situation) {
  const int here = situation.here;
  const bool here_is_free =
      std::none_of(orders.begin(), orders.end(), [&](const StopOrder& order) { return order.cpu == here; });
  std::vector<StopJob> jobs;
  for (StopOrder& order : orders) {
    const int cpu = situation.outranked || order.even_if_asleep ? StopJob::kAnyCpu : order.cpu;
    const auto shared = std::find_if(jobs.begin(), jobs.end(), [&](const StopJob& job) {
      return job.cpu == cpu && (!options_.wall || (order.even_if_asleep && job.orders[0].even_if_asleep));
    });
    (shared != jobs.end() ? *shared : jobs.emplace_back(StopJob{cpu})).orders.push_back(std::move(order));
  }
  // On our own CPU, the timer of this tick has picked the moment already. That lasts until we wait for another job.
  std::stable_partition(jobs.begin(), jobs.end(), [here](const StopJob& job) { return job.cpu == here; });
  for (StopJob& job : jobs) {
    const bool first = &job == jobs.data();
    if (job.cpu == here) job.overhead = std::exchange(situation.spent_here, 0);
    const bool preempted = first && situation.by_timer && job.cpu == here && job.orders.size() == 1;
    if (job.cpu != StopJob::kAnyCpu && !preempted && needs_own_timer(job)) {
      // At the highest rates, the whole job has to fit into a slot.
      const Nanos longest = std::clamp(situation.tick.span / 8, 10 * kMicrosecond, 50 * kMicrosecond);
      job.delay = std::uniform_int_distribution<Nanos>(longest * 2 / 5, longest)(random_);
    } else if (here_is_free && is_free_of_syscalls(job.orders[0])) {
      // Where the bias does not matter, the hold is shortest from a CPU that the target is not using.
      job.cpu = here;
    }
    for (StopOrder& order : job.orders) {
      order.only_if_on_cpu = !options_.wall && job.delay > 0 && (order.only_if_on_cpu || job.orders.size() > 1);
    }
    if (here_is_free && !situation.real_time && job.delay > 0 && job.orders.size() == 1)
      use_preemptor(job, situation, first);
  }
  return jobs;
}

void JobPlanner::use_preemptor(StopJob& job, const Situation& situation, bool first) {
  std::shared_ptr<Preemptor>& preemptor = preemptors_[job.cpu];
  if (!preemptor) preemptor = std::make_shared<Preemptor>(job.cpu);
  if (!preemptor->claim()) return;
  job.preemptor = preemptor;
  job.cpu = situation.here;
  // An alarm in vain interrupts the thread all the same. And the other jobs wait for their turn, whose time is unknown.
  const Tick& tick = situation.tick;
  if (first && job.orders[0].thread->watch.steady() && tick.next_at != kNever && tick.span > 4 * Preemptor::kAlarmLead)
    job.next_alarm = tick.next_at + Preemptor::kAlarmLead;
}

/// Waking a stopper from here has the same bias as a stop from here. It does not matter to a lone thread that makes no
/// system calls, or whose bursts are so rare that the delay would lose them.
bool JobPlanner::needs_own_timer(const StopJob& job) const {
  const StopOrder& first = job.orders[0];
  if (options_.once) return false;
  if (job.orders.size() > 1 || first.only_if_on_cpu) return true;
  return !is_free_of_syscalls(first) && first.thread->watch.busy();
}

std::set<int> steadily_used_cpus(const std::vector<StopOrder>& orders) {
  std::set<int> cpus;
  for (const StopOrder& order : orders) {
    if (order.thread->watch.steady()) cpus.insert(order.cpu);
  }
  return cpus;
}

}  // namespace pmp
