// A loop with a period of 10 ms. Every 40 rounds it stalls, in turn asleep and busy. It prints how often it did.
// Usage: stalling SECONDS STALL_MILLISECONDS

#include "work.h"

// A macro, so that the time is its caller's own.
#define COMPUTE_FOR(milliseconds)                                                  \
  for (const int64_t end = nanoseconds(CLOCK_MONOTONIC) + (milliseconds)*1000000L; \
       nanoseconds(CLOCK_MONOTONIC) < end;)                                        \
  SPIN(20000)

FRAME static void regulate(void) { COMPUTE_FOR(1); }
FRAME static void wait_for_period(void) { usleep(9000); }
FRAME static void flush_log(long milliseconds) { usleep((useconds_t)milliseconds * 1000); }
FRAME static void rebuild_index(long milliseconds) { COMPUTE_FOR(milliseconds); }

int main(int argc, char** argv) {
  const long length = number_argument(argc, argv, 2, 50);
  int stalls = 0;
  begin(argc > 1 ? argv[1] : NULL);
  for (int round = 1; !finished; ++round) {
    regulate();
    wait_for_period();
    if (length == 0 || round % 40 != 0) continue;
    stalls % 2 == 0 ? flush_log(length) : rebuild_index(length);
    stalls += !finished;
  }
  printf("stalls=%d\n", stalls);
  return 0;
}
