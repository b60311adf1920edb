// Several kinds of program, each of which times its own work. Part of that is in job(), and the rest in base_load().
// SIGUSR1 prints the microseconds since the last time: in all, of CPU time, of useful work, and of the work in job().
// Usage: mix busy | bursts | loop PERIOD_MICROSECONDS WORK_MICROSECONDS | daemon | pool WORKERS JOB_MICROSECONDS |
// churn | syscalls

#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "work.h"

static _Atomic int64_t job_time;
static _Atomic int64_t base_time;
static volatile sig_atomic_t asked;
static _Atomic long rounds_per_millisecond = 500000;
static long job_length;
static long usual_pause;

static void ask(int signal) { asked = signal; }
static int64_t own_time(void) { return nanoseconds(CLOCK_THREAD_CPUTIME_ID); }
static long rounds_for(long microseconds) { return (long)((int64_t)microseconds * rounds_per_millisecond / 1000); }

FRAME static void compute(long microseconds) { SPIN(rounds_for(microseconds)); }

FRAME static void base_load(long microseconds) {
  const int64_t start = own_time();
  compute(microseconds);
  base_time += own_time() - start;
}

/// Gives its CPU time, unless it makes calls.
FRAME static int64_t job(long microseconds, int calls) {
  const int64_t start = calls > 0 ? 0 : own_time();
  compute(microseconds);
  for (int i = 0; i < calls; ++i) syscall(SYS_getppid);
  const int64_t used = calls > 0 ? 0 : own_time() - start;
  job_time += used;
  return used;
}

/// Jobs keep their length when the machine's speed drifts. Otherwise a slower machine would seem to do more work.
static void do_job(long microseconds) {
  rounds_per_millisecond += rounds_per_millisecond / 200 * (job(microseconds, 0) < microseconds * 1000 ? 1 : -1);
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

/// Steps of the golden ratio give pauses of all lengths, and yet a steady pace. For a single thread.
static long pause_of_about(long microseconds) {
  static uint32_t step;
  const uint32_t place = ++step * 2654435769U;
  return microseconds / 2 + (long)((uint64_t)microseconds * place >> 32U);
}

/// As a daemon does, it waits for the rest of the time if a stop has interrupted it.
static void wait_in_epoll(int poller, long microseconds) {
  struct epoll_event event;
  const int64_t end = nanoseconds(CLOCK_MONOTONIC) / 1000 + microseconds;
  while (microseconds > 0 && epoll_wait(poller, &event, 1, (int)((microseconds + 500) / 1000)) != 0)
    microseconds = (long)(end - nanoseconds(CLOCK_MONOTONIC) / 1000);
}

/// As a control loop does, it keeps to a fixed period, however long its work has taken.
static void wait_for_next_period(int64_t period) {
  const int64_t next = (nanoseconds(CLOCK_MONOTONIC) / period + 1) * period;
  const struct timespec alarm = {(time_t)(next / 1000000000), (long)(next % 1000000000)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &alarm, NULL);
}

/// A daemon's worker sleeps in epoll, and its job is only the first half of a request. Each worker draws its own
/// pauses: with a common sequence they would fall into step, wait for each other, and slow the program by themselves.
static void* work(void* is_daemon) {
  const int poller = is_daemon ? epoll_create1(0) : -1;
  unsigned seed = (unsigned)gettid();
  pthread_setname_np(pthread_self(), "worker");
  while (!finished) {
    const long pause = usual_pause / 2 + rand_r(&seed) % usual_pause;
    is_daemon ? wait_in_epoll(poller, pause) : (void)usleep((useconds_t)pause);
    do_job(job_length);
    if (is_daemon) base_load(job_length);
  }
  return NULL;
}

static void* serve_request(void* unused) {
  job(70, 0);
  base_load(130);
  return unused;
}

static void start_workers(long count, long length, long pause, void* is_daemon) {
  sigset_t all;
  sigset_t before;
  pthread_t thread;
  job_length = length;
  usual_pause = pause;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; count > 0; --count) pthread_create(&thread, NULL, work, is_daemon);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void do_some_work(const char* kind) {
  pthread_t thread;
  if (strcmp(kind, "syscalls") == 0) {
    make_calls();
  } else if (strcmp(kind, "churn") == 0) {
    if (pthread_create(&thread, NULL, serve_request, NULL) == 0) pthread_join(thread, NULL);
  } else if (strcmp(kind, "bursts") == 0) {
    base_load(2800);
    do_job(1200);
    usleep((useconds_t)pause_of_about(6000));
  } else if (strcmp(kind, "loop") == 0) {
    do_job(job_length * 3 / 10);
    base_load(job_length * 7 / 10);
    wait_for_next_period(usual_pause * 1000LL);
  } else {
    base_load(700);
    if (strcmp(kind, "busy") == 0) job(300, 0);
  }
}

int main(int argc, char** argv) {
  enum { kTrial = 20000 };
  const char* kind = argc > 1 ? argv[1] : "busy";
  base_load(kTrial);
  rounds_per_millisecond = (long)((int64_t)rounds_per_millisecond * kTrial * 1000 / base_time);
  const long workers = number_argument(argc, argv, 2, 50);
  const long length = number_argument(argc, argv, 3, 1500);
  // A pool uses about a third of a core.
  if (strcmp(kind, "pool") == 0) start_workers(workers, length, 3 * workers * length, NULL);
  if (strcmp(kind, "loop") == 0) {
    usual_pause = number_argument(argc, argv, 2, 10000);
    job_length = length;
  }
  if (strcmp(kind, "daemon") == 0) start_workers(3, 1000, 15000, argv);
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
