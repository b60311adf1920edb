// Spends half its time in system calls that are a microsecond or two apart. It times both halves as it goes, and at
// the end prints the share that the calls really had. Usage: syscalls [THREADS]

#include <pthread.h>
#include <sys/syscall.h>

#include "work.h"

enum { kCalls = 8, kRepeats = 20000, kInterrupted = 10000 };

static _Atomic int64_t kernel_time;
static _Atomic int64_t user_time;

FRAME static void in_kernel(void) {
  for (int i = 0; i < kCalls; ++i) syscall(SYS_getppid);
}

FRAME static void in_user(long rounds) { SPIN(rounds); }

static void alternate(long rounds) {
  int64_t kernel = 0;
  int64_t user = 0;
  int64_t start = nanoseconds(CLOCK_MONOTONIC);
  for (int i = 0; i < kRepeats; ++i) {
    in_kernel();
    const int64_t middle = nanoseconds(CLOCK_MONOTONIC);
    in_user(rounds);
    const int64_t end = nanoseconds(CLOCK_MONOTONIC);
    if (end - start < kInterrupted) {
      kernel += middle - start;
      user += end - middle;
    }
    start = end;
  }
  kernel_time += kernel;
  user_time += user;
}

static void* keep_alternating(void* rounds) {
  while (!finished) alternate(*(const long*)rounds);
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t thread;
  static long rounds;
  alternate(500);
  rounds = (long)(500 * kernel_time / user_time);
  kernel_time = user_time = 0;
  for (long i = number_argument(argc, argv, 1, 1); i > 1; --i) pthread_create(&thread, NULL, keep_alternating, &rounds);
  begin(NULL);
  keep_alternating(&rounds);
  printf("kernel_ppm=%ld\n", (long)(1e6 * (double)kernel_time / (double)(kernel_time + user_time)));
  return 0;
}
