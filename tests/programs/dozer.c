// Works and sleeps in epoll_wait by turns, so that stops often come just as it falls asleep.

#include <errno.h>
#include <sys/epoll.h>

#include "work.h"

FRAME static void work(long rounds) { SPIN(rounds); }

int main(int argc, char** argv) {
  long interrupted = 0;
  long timeouts = 0;
  long other = 0;
  struct epoll_event event;
  const int poller = epoll_create1(0);
  begin(NULL);
  while (!finished) {
    work(number_argument(argc, argv, 1, 100000));
    const int result = epoll_wait(poller, &event, 1, (int)number_argument(argc, argv, 2, 1));
    interrupted += result < 0 && errno == EINTR && !finished;
    other += result > 0 || (result < 0 && errno != EINTR);
    timeouts += result == 0;
  }
  printf("interrupted=%ld timeouts=%ld other=%ld\n", interrupted, timeouts, other);
  return 0;
}
