// Writes large blocks into a pipe that another process drains, and counts the writes that come back short.

#include "work.h"

static char data[1 << 20];

int main(void) {
  int ends[2];
  long writes = 0;
  long short_writes = 0;
  if (pipe(ends) != 0) return 1;
  if (fork() == 0) {
    close(ends[1]);
    while (read(ends[0], data, 1 << 14) > 0) SPIN(5000);
    return 0;
  }
  begin(NULL);
  for (; !finished; ++writes) {
    SPIN(100000);
    short_writes += write(ends[1], data, sizeof data) != sizeof data && !finished;
  }
  printf("writes=%ld short_writes=%ld\n", writes, short_writes);
  return 0;
}
