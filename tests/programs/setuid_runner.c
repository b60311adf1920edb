// Runs a setuid copy of itself again and again, and counts the runs that lacked the privilege or their arguments.
// Usage: setuid_runner COPY RUNS

#include <string.h>
#include <sys/wait.h>

#include "work.h"

int main(int argc, char** argv) {
  // A long argument makes the exec long, so that stops fall into it.
  static char padding[100000];
  memset(padding, 'x', sizeof padding - 1);
  if (argc == 5) return geteuid() == getuid() || strcmp(argv[4], padding) != 0 || getenv("KEPT") == NULL;
  const long runs = number_argument(argc, argv, 2, 0);
  long failed = 0;
  for (long run = 0; run < runs; ++run) {
    if (fork() == 0) {
      SPIN(200000);
      execle(argv[1], argv[1], padding, padding, padding, padding, NULL, (char*[]){"KEPT=1", NULL});
      _exit(2);
    }
    int status;
    wait(&status);
    failed += status != 0;
  }
  printf("runs=%ld failed=%ld\n", runs, failed);
  return 0;
}
