// Spends half its time in system calls that are a microsecond or two apart. It measures that share first, and prints
// it.

#include <sys/syscall.h>

#include "work.h"

enum { kCalls = 8, kRepeats = 20000 };

FRAME static void in_kernel(void) {
  for (int i = 0; i < kCalls; ++i) syscall(SYS_getppid);
}

FRAME static void in_user(long rounds) { SPIN(rounds); }

/// The least of several tries, which is the one that was not disturbed.
static double cost(int with_calls, long rounds) {
  int64_t best = INT64_MAX;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const int64_t start = nanoseconds(CLOCK_MONOTONIC);
    for (int i = 0; i < kRepeats; ++i) with_calls ? in_kernel() : in_user(rounds);
    const int64_t took = nanoseconds(CLOCK_MONOTONIC) - start;
    if (took < best) best = took;
  }
  return (double)best;
}

int main(void) {
  const double kernel = cost(1, 0);
  const long rounds = (long)(1000 * kernel / cost(0, 1000));
  const double share = kernel / (kernel + cost(0, rounds));
  begin(NULL);
  while (!finished) {
    in_kernel();
    in_user(rounds);
  }
  printf("kernel_ppm=%ld\n", (long)(share * 1e6));
  return 0;
}
