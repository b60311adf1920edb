#include "capture/local/scheduling.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>
#include <utility>

namespace pmp {
namespace {

/// The first version of the kernel's struct sched_attr, which glibc 2.36 lacks.
struct SchedulingAttributes {
  uint32_t size = sizeof(SchedulingAttributes);
  uint32_t policy = SCHED_OTHER;
  uint64_t flags = 0;
  int32_t nice = 0;
  uint32_t priority = 0;
  uint64_t runtime = 0;
  uint64_t deadline = 0;
  uint64_t period = 0;
};

}  // namespace

bool run_in_real_time(int priority, pthread_t thread) {
  const sched_param parameters{priority};
  return pthread_setschedparam(thread, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) == 0;
}

bool has_chosen_policy() { return (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER; }

void wake_promptly() {
  prctl(PR_SET_TIMERSLACK, 1);
  if (!has_chosen_policy()) run_fairly();
}

void run_fairly() {
  // Since Linux 6.12 a waking thread preempts one with a longer slice. Earlier kernels ignore the field. It has to
  // last for a tick's work, or the target gets its CPU back in the middle of that.
  constexpr uint64_t kSlice = 300'000;
  constexpr uint64_t kSliceAtHighestWeight = 600'000;
  constexpr int kHighestWeight = -20;
  constexpr uint64_t kResetOnFork = 1;
  SchedulingAttributes attributes;
  attributes.flags = kResetOnFork;
  for (const int nice : {kHighestWeight, getpriority(PRIO_PROCESS, 0)}) {
    attributes.nice = nice;
    attributes.runtime = nice == kHighestWeight ? kSliceAtHighestWeight : kSlice;
    if (syscall(SYS_sched_setattr, 0, &attributes, 0) == 0) return;
  }
}

void keep_priority_from_children() {
  sched_param parameters{};
  sched_getparam(0, &parameters);
  sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK, &parameters);
}

Nanos own_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

bool move_to_cpu(int cpu) {
  cpu_set_t set{};
  for (int each = 0; each < CPU_SETSIZE; ++each) {
    if (cpu < 0 || each == cpu) CPU_SET(each, &set);
  }
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

CpuAvoidance::CpuAvoidance() {
  sched_getaffinity(0, sizeof allowed_, &allowed_);
  chosen_ = allowed_;
}

void CpuAvoidance::avoid(const std::set<int>& cpus) {
  cpu_set_t wanted = allowed_;
  for (const int cpu : cpus) CPU_CLR(cpu, &wanted);
  if (CPU_COUNT(&wanted) == 0) wanted = allowed_;
  if (CPU_EQUAL(&wanted, &chosen_)) return;
  chosen_ = wanted;
  for (const pthread_t thread : threads_) pthread_setaffinity_np(thread, sizeof wanted, &wanted);
  if (staying_on_) move_to_cpu(*staying_on_);
}

void CpuAvoidance::stay_on(std::optional<int> cpu) {
  if (std::exchange(staying_on_, cpu) == cpu) return;
  cpu ? void(move_to_cpu(*cpu)) : void(sched_setaffinity(0, sizeof chosen_, &chosen_));
}

void CpuAvoidance::end() {
  stay_on(std::nullopt);
  avoid({});
  threads_.clear();
}

}  // namespace pmp
