// Measures how it is held: many frames deep, it reads the clock in a tight loop and notes every gap.
// SIGUSR1 prints "rounds gap gap ..." (in nanoseconds, as start:length) since the last time.
// Usage: gaps [DEPTH [PARKED_THREADS [BUSY_THREADS [EPOLL_THREADS [LIBRARY...]]]]]

#include <dlfcn.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "work.h"

enum { kShortestGap = 2000, kMostGaps = 4000000 };

static int64_t starts[kMostGaps];
static int64_t lengths[kMostGaps];
static volatile sig_atomic_t asked;

static void ask(int signal) { asked = signal; }

FRAME static void watch_clock(void) {
  while (!finished) {
    long count = 0;
    long long rounds = 0;
    for (int64_t last = nanoseconds(CLOCK_MONOTONIC); !asked && !finished; ++rounds) {
      const int64_t time = nanoseconds(CLOCK_MONOTONIC);
      if (time - last > kShortestGap && count < kMostGaps) {
        starts[count] = last;
        lengths[count++] = time - last;
      }
      last = time;
    }
    asked = 0;
    printf("%lld", rounds);
    for (long i = 0; i < count; ++i) printf(" %lld:%lld", (long long)starts[i], (long long)lengths[i]);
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
  start_threads(number_argument(argc, argv, 3, 0), compute);
  start_threads(number_argument(argc, argv, 4, 0), serve);
  signal(SIGUSR1, ask);
  begin(NULL);
  descend(number_argument(argc, argv, 1, 22) - kOtherFrames);
  return 0;
}
