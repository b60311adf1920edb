// Measures how it is held: 22 frames deep, it reads the clock in a tight loop and notes every gap.
// SIGUSR1 prints "rounds gap gap ..." (in nanoseconds, as start:length) since the last time.
// Usage: gaps [DEPTH [PARKED_THREADS]]

#include <pthread.h>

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
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  while (!finished) pause();
  return unused;
}

int main(int argc, char** argv) {
  enum { kOtherFrames = 7 };  // Of libc, main, the loop and the clock.
  pthread_t thread;
  for (long i = number_argument(argc, argv, 2, 0); i > 0; --i) pthread_create(&thread, NULL, park, NULL);
  signal(SIGUSR1, ask);
  begin(NULL);
  descend(number_argument(argc, argv, 1, 22) - kOtherFrames);
  return 0;
}
