#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "base/clock.h"

namespace pmp {

/// What it costs a thread that we take its CPU and give it back, which our own clock can't see. The time that we
/// needed to wake is the measure of one such switch; much more than the usual was spent waiting, not switching.
constexpr Nanos switching_cost(Nanos wake_latency) { return 2 * std::min(wake_latency, 20 * kMicrosecond); }
/// How long to leave a CPU to its thread before a timer takes it again. On a slow machine it needs longer to get going.
constexpr Nanos settling_time(Nanos least, Nanos wake_latency) {
  return least + std::min(2 * wake_latency, 2 * kMillisecond);
}
/// Whether a thread of ours was kept from its CPU, if `elapsed` has passed since its alarm, and it has worked for
/// `spent`.
constexpr bool was_kept_waiting(Nanos elapsed, Nanos spent) { return elapsed - spent > 30 * kMicrosecond + spent / 2; }

// These act on the calling thread, unless they are given another.

/// Real-time scheduling at `priority`. False without the privilege.
bool run_in_real_time(int priority, pthread_t thread = pthread_self());
/// Ordinary scheduling, with the highest weight that it may have, and a short slice.
void run_fairly();
/// Its policy is not the ordinary one, as under chrt.
bool has_chosen_policy();
/// What a thread can do to get the CPU as soon as it wakes, short of real-time priority or of undoing a choice.
void wake_promptly();
/// Makes the processes and threads that it starts from now on ordinary ones, whatever its own priority is.
void keep_priority_from_children();
Nanos own_cpu_time();
/// False if the CPU is not ours to use. With a negative number, any CPU will do.
bool move_to_cpu(int cpu);

/// Keeps threads off some CPUs. Linux wakes a thread on a busy one now and then, beside an idle one.
class CpuAvoidance {
 public:
  CpuAvoidance();
  CpuAvoidance(const CpuAvoidance&) = delete;
  CpuAvoidance& operator=(const CpuAvoidance&) = delete;
  ~CpuAvoidance() { end(); }

  /// Besides the calling thread. It must not be joined before end().
  void include(pthread_t thread) { threads_.push_back(thread); }
  /// Of those that they had at first. If that leaves none, they have them all.
  void avoid(const std::set<int>& cpus);
  bool may_use(int cpu) const { return CPU_ISSET(cpu, &allowed_); }
  bool has_only_one() const { return CPU_COUNT(&allowed_) == 1; }
  /// Until the next call, the calling thread stays on this CPU, whatever it is to avoid.
  void stay_on(std::optional<int> cpu);
  void end();

 private:
  std::vector<pthread_t> threads_{pthread_self()};
  cpu_set_t allowed_{};
  cpu_set_t chosen_{};
  std::optional<int> staying_on_;
};

}  // namespace pmp
