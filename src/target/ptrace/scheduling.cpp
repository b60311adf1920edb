#include "target/ptrace/scheduling.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>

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

bool run_in_real_time(int priority) {
  const sched_param parameters{priority};
  return sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) == 0;
}

void wake_promptly() {
  prctl(PR_SET_TIMERSLACK, 1);
  if ((sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER) return;  // The user has chosen, with chrt.
  // Since Linux 6.12 a waking thread preempts one with a longer slice. Earlier kernels ignore the field.
  constexpr uint64_t kShortestSlice = 100'000;
  constexpr uint64_t kResetOnFork = 1;
  SchedulingAttributes attributes;
  attributes.flags = kResetOnFork;
  attributes.runtime = kShortestSlice;
  for (const int nice : {-20, getpriority(PRIO_PROCESS, 0)}) {
    attributes.nice = nice;
    if (syscall(SYS_sched_setattr, 0, &attributes, 0) == 0) return;
  }
}

bool move_to_cpu(int cpu) {
  if (cpu < 0) return true;
  if (cpu >= CPU_SETSIZE) return false;
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

}  // namespace pmp
