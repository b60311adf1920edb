// Computes until a byte arrives on its standard input. Then it sleeps uninterruptibly until a second one does, as it
// would for a slow disk, and computes again.

#include <poll.h>

#include "work.h"

static void wait_uninterruptibly(void) {
  char byte;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): its wait is the point.
  if (vfork() == 0) _exit(read(STDIN_FILENO, &byte, 1) != 1);
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
}

int main(void) {
  char byte;
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  begin(NULL);
  while (!finished && poll(&input, 1, 0) <= 0) SPIN(1000000);
  if (read(STDIN_FILENO, &byte, 1) != 1) return 1;
  wait_uninterruptibly();
  puts("awake");
  if (fflush(stdout) != 0) return 1;
  while (!finished) SPIN(1000000);
  return 0;
}
