// The floor for a local hold: interrupt, wait, registers, 4 KiB of stack, continue, and nothing else.
// Usage: bare_ptrace PID SAMPLES RATE

#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
  if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0) return 1;
  for (long left = strtol(argv[2], NULL, 10); left > 0; --left) {
    static char stack[4096];
    struct user_regs_struct registers;
    usleep((useconds_t)(1000000 / strtol(argv[3], NULL, 10)));
    ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    waitpid(pid, NULL, __WALL);
    if (ptrace(PTRACE_GETREGS, pid, NULL, &registers) != 0) return 1;
    const struct iovec here = {stack, sizeof stack};
    const struct iovec there = {(void*)registers.rsp, sizeof stack};  // NOLINT(performance-no-int-to-ptr)
    process_vm_readv(pid, &here, 1, &there, 1, 0);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
  }
  return 0;
}
