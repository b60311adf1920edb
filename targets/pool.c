// A pool of workers that mostly sleep, beside a main thread that is always busy. It times both kinds of work, and at
// the end prints their CPU time since the last SIGUSR1, in microseconds.
// Usage: pool [WORKERS [JOB_MICROSECONDS [SLEEP_IN_EPOLL]]]. The workers together use about a third of a core.

#define _GNU_SOURCE
#include <pthread.h>
#include <sys/epoll.h>

#include "work.h"

static _Atomic int64_t job_time;
static _Atomic int64_t main_time;
static long workers;
static long job_length;
static long sleeps_in_epoll;
static double rounds_per_microsecond;

static void restart_counts(int signal) {
  (void)signal;
  job_time = 0;
  main_time = 0;
}

FRAME static void pool_job(void) {
  const int64_t start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  SPIN((long)((double)job_length * rounds_per_microsecond));
  job_time += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

FRAME static void main_job(long rounds) {
  const int64_t start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  SPIN(rounds);
  main_time += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void* work(void* unused) {
  unsigned seed = (unsigned)gettid();
  const int poller = sleeps_in_epoll ? epoll_create1(0) : -1;
  pthread_setname_np(pthread_self(), "worker");
  while (!finished) {
    struct epoll_event event;
    const long pause = workers * job_length * (200 + rand_r(&seed) % 200) / 100;
    sleeps_in_epoll ? epoll_wait(poller, &event, 1, (int)(pause / 1000 + 1)) : usleep((useconds_t)pause);
    pool_job();
  }
  return unused;
}

int main(int argc, char** argv) {
  enum { kRounds = 2000000 };
  workers = number_argument(argc, argv, 1, 50);
  job_length = number_argument(argc, argv, 2, 1500);
  sleeps_in_epoll = number_argument(argc, argv, 3, 0);
  main_job(kRounds);
  rounds_per_microsecond = kRounds / ((double)main_time / 1000);

  sigset_t all;
  sigset_t before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (long i = 0; i < workers; ++i) pthread_create(&thread, NULL, work, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  signal(SIGUSR1, restart_counts);
  restart_counts(0);
  begin(NULL);
  while (!finished) main_job(kRounds);
  printf("pool_job=%lld main_job=%lld\n", (long long)job_time / 1000, (long long)main_time / 1000);
  return 0;
}
