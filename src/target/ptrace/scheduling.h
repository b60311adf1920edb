#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <set>

#include "base/clock.h"

namespace pmp {

/// What it costs a thread that we take its CPU and give it back, which our own clock can't see. The time that we
/// needed to wake is the measure of one such switch; much more than the usual was spent waiting, not switching.
constexpr Nanos switching_cost(Nanos wake_latency) { return 2 * std::min(wake_latency, 10 * kMicrosecond); }
/// How long to leave a CPU to its thread before a timer takes it again. On a slow machine it needs longer to get going.
constexpr Nanos settling_time(Nanos least, Nanos wake_latency) {
  return least + std::min(2 * wake_latency, 2 * kMillisecond);
}

// All of these act on the calling thread.

/// Real-time scheduling at `priority`. False without the privilege.
bool run_in_real_time(int priority);
/// Ordinary scheduling, with the highest weight that it may have, and a short slice.
void run_fairly();
/// Its policy is not the ordinary one, as under chrt.
bool has_chosen_policy();
/// What a thread can do to get the CPU as soon as it wakes, short of real-time priority or of undoing a choice.
void wake_promptly();
/// False if the CPU is not ours to use. With a negative number, any CPU will do.
bool move_to_cpu(int cpu);
/// Takes on the CPUs that another thread may use just now.
void use_cpus_of(pthread_t other);

/// Keeps a thread off some CPUs for as long as it lives. Linux wakes it on a busy one now and then, beside an idle one.
class CpuAvoidance {
 public:
  CpuAvoidance();
  CpuAvoidance(const CpuAvoidance&) = delete;
  CpuAvoidance& operator=(const CpuAvoidance&) = delete;
  ~CpuAvoidance() { avoid({}); }

  /// Of those that it had at first. If that leaves none, it has them all.
  void avoid(const std::set<int>& cpus);

 private:
  cpu_set_t allowed_{};
  cpu_set_t chosen_{};
};

}  // namespace pmp
