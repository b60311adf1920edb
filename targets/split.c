// Three functions that take 60%, 30% and 10% of the time.
// Usage: split [SECONDS [PERCENT PERCENT PERCENT]]

#include "work.h"

enum { kRoundsPerPercent = 20000 };

__attribute__((aligned(64))) FRAME static void sixty(long percent) { SPIN(percent * kRoundsPerPercent); }
__attribute__((aligned(64))) FRAME static void thirty(long percent) { SPIN(percent * kRoundsPerPercent); }
__attribute__((aligned(64))) FRAME static void ten(long percent) { SPIN(percent * kRoundsPerPercent); }

int main(int argc, char** argv) {
  const long first = number_argument(argc, argv, 2, 60);
  const long second = number_argument(argc, argv, 3, 30);
  const long third = number_argument(argc, argv, 4, 10);
  begin(argc > 1 ? argv[1] : NULL);
  while (!finished) {
    sixty(first);
    thirty(second);
    ten(third);
  }
  return 0;
}
