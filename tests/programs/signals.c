// Sends itself queued real-time signals, SIGINT, SIGTRAP, faults and timer signals while it checks its own arithmetic,
// and prints every discrepancy as a count.

#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "work.h"

static atomic_long queued, received, raised, caught, timers, bad_info, wrong_results;
static sigjmp_buf after_fault;
static volatile long* volatile nowhere = (long*)8;

static void on_signal(int signal, siginfo_t* info, void* context) {
  (void)context;
  if (signal == SIGALRM) {
    ++timers;
  } else if (signal == SIGRTMIN + 1) {
    bad_info += info->si_code != SI_QUEUE || info->si_pid != getpid() || info->si_value.sival_int != 7;
    ++received;
  } else {
    ++caught;
    bad_info += signal == SIGSEGV ? info->si_addr != nowhere : info->si_code != SI_TKILL;
    if (signal == SIGSEGV) siglongjmp(after_fault, 1);
  }
}

FRAME static double compute(void) {
  uint64_t integer = 1;
  double real = 1;
  for (int i = 1; i < 100000; ++i) {
    integer = integer * 6364136223846793005U + (unsigned)i;
    real += (double)(integer >> 40U) / (real + i);
  }
  return real;
}

FRAME static void* check_arithmetic(void* unused) {
  const double expected = compute();
  while (!finished) wrong_results += compute() != expected;
  return unused;
}

int main(void) {
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  const int signals[] = {SIGRTMIN + 1, SIGINT, SIGTRAP, SIGSEGV, SIGALRM};
  for (int i = 0; i < 5; ++i) sigaction(signals[i], &action, NULL);
  const struct itimerval often = {{0, 2000}, {0, 2000}};
  setitimer(ITIMER_REAL, &often, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, check_arithmetic, NULL);
  begin(NULL);
  while (!finished) {
    for (int i = 0; i < 8; ++i) queued += sigqueue(getpid(), SIGRTMIN + 1, (union sigval){.sival_int = 7}) == 0;
    raise(SIGINT);
    raise(SIGTRAP);
    if (sigsetjmp(after_fault, 1) == 0) *nowhere = 1;
    raised += 3;
    SPIN(300000);
  }
  pthread_join(thread, NULL);
  sched_yield();
  printf("queued=%ld timers=%ld missing=%ld unmatched=%ld bad_info=%ld wrong_results=%ld\n", (long)queued, (long)timers,
         (long)(queued - received), (long)(raised - caught), (long)bad_info, (long)wrong_results);
  return 0;
}
