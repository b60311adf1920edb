// Spends its time in a signal handler that runs within another, on the usual stack or with "alternate" on its own.

#include "work.h"

FRAME static void inner_handler(int signal) { SPIN(signal * 200000L); }
FRAME static void outer_handler(int signal) { raise(signal + SIGUSR2 - SIGUSR1); }
FRAME static void provoke(void) { raise(SIGUSR1); }

int main(int argc, char** argv) {
  enum { kStackSize = 256 << 10 };
  (void)argv;
  const stack_t stack = {.ss_sp = malloc(kStackSize), .ss_size = kStackSize};
  sigaltstack(&stack, NULL);
  // With and without SA_SIGINFO, as 32-bit kernels build a different frame for each.
  const struct sigaction outer = {.sa_handler = outer_handler, .sa_flags = argc > 1 ? SA_ONSTACK : 0};
  const struct sigaction inner = {.sa_handler = inner_handler, .sa_flags = SA_SIGINFO};
  sigaction(SIGUSR1, &outer, NULL);
  sigaction(SIGUSR2, &inner, NULL);
  begin(NULL);
  while (!finished) provoke();
  free(stack.ss_sp);
  return 0;
}
