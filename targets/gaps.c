// Measures how it is held: many frames deep, it reads the clock in a tight loop and notes every gap.
// Gaps that are close together add up to one event. SIGUSR1 prints "rounds event event ..." since the last time, in
// nanoseconds, with an "s" before each event in which the thread was stopped, and not just interrupted or preempted.
// With GAPS_SYSCALLS in the environment, it makes a system call in each round.
// Usage: gaps [DEPTH [PARKED_THREADS [BUSY_THREADS [EPOLL_THREADS [LIBRARY...]]]]]

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "work.h"

enum { kShortestGap = 2000, kSameEvent = 150000, kMostEvents = 4000000 };

static struct {
  int64_t length;
  bool stopped;
} events[kMostEvents];
static volatile sig_atomic_t asked;
static pthread_barrier_t all_there;

static void ask(int signal) { asked = signal; }

/// The loop never sleeps, so only a stop counts as a voluntary switch.
static long stops_so_far(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

FRAME static void watch_clock(void) {
  const bool makes_syscalls = getenv("GAPS_SYSCALLS") != NULL;
  while (!finished) {
    long count = 0;
    long long rounds = 0;
    long stops = stops_so_far();
    int64_t length = 0;
    int64_t last_gap = 0;
    for (int64_t last = nanoseconds(CLOCK_MONOTONIC); !asked && !finished; ++rounds) {
      const int64_t time = nanoseconds(CLOCK_MONOTONIC);
      if (time - last > kShortestGap) {
        length += time - last;
        last_gap = time;
      } else if (length > 0 && time - last_gap > kSameEvent && count < kMostEvents) {
        const long before = stops;
        stops = stops_so_far();
        events[count].length = length;
        events[count++].stopped = stops != before;
        length = 0;
      }
      last = time;
      if (makes_syscalls) getppid();
    }
    asked = 0;
    printf("%lld", rounds);
    for (long i = 0; i < count; ++i) printf(" %s%lld", events[i].stopped ? "s" : "", (long long)events[i].length);
    puts("");
    fflush(stdout);
  }
}

FRAME static void descend(long depth) { depth > 1 ? descend(depth - 1) : watch_clock(); }

static void* park(void* unused) {
  while (!finished) pause();
  return unused;
}

static void* compute(void* unused) {
  pthread_barrier_wait(&all_there);
  while (!finished) SPIN(100000);
  return unused;
}

static void* serve(void* unused) {
  struct epoll_event event;
  for (const int poller = epoll_create1(0); !finished;) epoll_wait(poller, &event, 1, -1);
  return unused;
}

static void start_threads(long count, void* (*work)(void*)) {
  sigset_t all;
  sigset_t before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; count > 0; --count) pthread_create(&thread, NULL, work, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int main(int argc, char** argv) {
  enum { kOtherFrames = 7 };  // Of libc, main, the loop and the clock.
  for (int i = 5; i < argc; ++i) {
    if (!dlopen(argv[i], RTLD_NOW)) return 1;
  }
  start_threads(number_argument(argc, argv, 2, 0), park);
  pthread_barrier_init(&all_there, NULL, (unsigned)number_argument(argc, argv, 3, 0) + 1);
  start_threads(number_argument(argc, argv, 3, 0), compute);
  start_threads(number_argument(argc, argv, 4, 0), serve);
  signal(SIGUSR1, ask);
  begin(NULL);
  pthread_barrier_wait(&all_there);
  descend(number_argument(argc, argv, 1, 22) - kOtherFrames);
  return 0;
}
