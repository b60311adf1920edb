// A job that takes 1 ms of every 10 ms, by the clock. In between the program is busy, or with "sleep" it sleeps.

#include "work.h"

enum { kJob = 1000000, kPeriod = 10000000 };

FRAME static void job(int64_t until) {
  while (nanoseconds(CLOCK_MONOTONIC) < until) SPIN(300);
}

FRAME static void rest(int64_t until, int sleeping) {
  const struct timespec alarm = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
  if (sleeping) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &alarm, NULL);
  while (nanoseconds(CLOCK_MONOTONIC) < until) SPIN(300);
}

int main(int argc, char** argv) {
  (void)argv;
  begin(NULL);
  for (int64_t start = nanoseconds(CLOCK_MONOTONIC); !finished; start += kPeriod) {
    job(start + kJob);
    rest(start + kPeriod, argc > 1);
  }
  return 0;
}
