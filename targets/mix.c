// Several kinds of program, each of which times its own work. Part of that is in job(), and the rest in base_load().
// SIGUSR1 prints the microseconds since the last time: in all, of CPU time, of useful work, and of the work in job().
// Usage: mix busy | daemon | pool WORKERS JOB_MICROSECONDS | churn | syscalls

#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "work.h"

static _Atomic int64_t job_time;
static _Atomic int64_t base_time;
static volatile sig_atomic_t asked;
static double rounds_per_microsecond = 500;
static long job_length;
static long usual_pause;

static void ask(int signal) { asked = signal; }
static int64_t own_time(void) { return nanoseconds(CLOCK_THREAD_CPUTIME_ID); }
static long rounds_for(long microseconds) { return (long)((double)microseconds * rounds_per_microsecond); }

FRAME static void compute(long microseconds) { SPIN(rounds_for(microseconds)); }

FRAME static void base_load(long microseconds) {
  const int64_t start = own_time();
  compute(microseconds);
  base_time += own_time() - start;
}

FRAME static void job(long microseconds, int calls) {
  const int64_t start = calls > 0 ? 0 : own_time();
  compute(microseconds);
  for (int i = 0; i < calls; ++i) syscall(SYS_getppid);
  if (calls == 0) job_time += own_time() - start;
}

/// Its rounds are too short for the thread's own clock, which is a system call too.
static void make_calls(void) {
  enum { kRounds = 200, kInterrupted = 40000 };
  int64_t in_calls = 0;
  int64_t in_all = 1;
  const int64_t start = own_time();
  for (int64_t round = 0, before = nanoseconds(CLOCK_MONOTONIC); round < kRounds; ++round) {
    job(0, 16);
    const int64_t middle = nanoseconds(CLOCK_MONOTONIC);
    compute(10);
    const int64_t after = nanoseconds(CLOCK_MONOTONIC);
    in_calls += after - before < kInterrupted ? middle - before : 0;
    in_all += after - before < kInterrupted ? after - before : 0;
    before = after;
  }
  const int64_t used = own_time() - start;
  job_time += used * in_calls / in_all;
  base_time += used - used * in_calls / in_all;
}

static void* work(void* sleeps_in_epoll) {
  unsigned seed = (unsigned)gettid();
  const int poller = sleeps_in_epoll ? epoll_create1(0) : -1;
  pthread_setname_np(pthread_self(), "worker");
  while (!finished) {
    struct epoll_event event;
    const long pause = usual_pause * (50 + rand_r(&seed) % 100) / 100;
    sleeps_in_epoll ? epoll_wait(poller, &event, 1, (int)(pause / 1000)) : usleep((useconds_t)pause);
    job(job_length, 0);
  }
  return NULL;
}

static void* serve_request(void* unused) {
  job(70, 0);
  base_load(130);
  return unused;
}

static void start_workers(long count, long length, long pause, void* sleeps_in_epoll) {
  sigset_t all;
  sigset_t before;
  pthread_t thread;
  job_length = length;
  usual_pause = pause;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; count > 0; --count) pthread_create(&thread, NULL, work, sleeps_in_epoll);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void do_some_work(const char* kind) {
  pthread_t thread;
  if (strcmp(kind, "syscalls") == 0) {
    make_calls();
  } else if (strcmp(kind, "churn") == 0) {
    if (pthread_create(&thread, NULL, serve_request, NULL) == 0) pthread_join(thread, NULL);
  } else {
    base_load(700);
    if (strcmp(kind, "busy") == 0) job(300, 0);
  }
}

int main(int argc, char** argv) {
  enum { kTrial = 20000 };
  const char* kind = argc > 1 ? argv[1] : "busy";
  base_load(kTrial);
  rounds_per_microsecond *= kTrial * 1000.0 / (double)base_time;
  const long workers = number_argument(argc, argv, 2, 50);
  const long length = number_argument(argc, argv, 3, 1500);
  // A pool uses about a third of a core.
  if (strcmp(kind, "pool") == 0) start_workers(workers, length, 3 * workers * length, NULL);
  if (strcmp(kind, "daemon") == 0) start_workers(3, 2000, 30000, argv);
  signal(SIGUSR1, ask);
  begin(NULL);
  while (!finished) {
    const int64_t start = nanoseconds(CLOCK_MONOTONIC);
    const int64_t used = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    job_time = base_time = 0;
    while (!asked && !finished) do_some_work(kind);
    asked = 0;
    printf("time=%lld cpu=%lld work=%lld job=%lld\n", (long long)(nanoseconds(CLOCK_MONOTONIC) - start) / 1000,
           (long long)(nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - used) / 1000, (long long)(job_time + base_time) / 1000,
           (long long)job_time / 1000);
    fflush(stdout);
  }
  return 0;
}
