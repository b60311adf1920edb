// Two functions that do all their work in one leaf.
// Usage: shared_leaf PARSE SEND PAUSE_US [START_UP_MS], where the first two are amounts of work in each round.

#include "work.h"

enum { kRoundsPerAmount = 10000 };

FRAME static void copy(long amount) { SPIN(amount * kRoundsPerAmount); }
FRAME static void parse(long amount) { copy(amount); }
FRAME static void send_reply(long amount) { copy(amount); }

FRAME static void load(long milliseconds) {
  while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < milliseconds * 1000000) copy(10);
}

int main(int argc, char** argv) {
  const long pause = number_argument(argc, argv, 3, 0);
  begin(NULL);
  load(number_argument(argc, argv, 4, 0));
  while (!finished) {
    parse(number_argument(argc, argv, 1, 10));
    send_reply(number_argument(argc, argv, 2, 10));
    if (pause > 0) usleep((useconds_t)pause);
  }
  return 0;
}
