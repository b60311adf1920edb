// Four threads that call counted() exactly 1,000 times: 200 from flat(), 200 from deep() and 600 from itself.
// Usage: calls [wait|loop]. With "wait" it begins at SIGUSR1. With "loop" it repeats until SIGTERM, and forks too.

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "work.h"

enum { kThreads = 4, kRounds = 50 };

static pthread_barrier_t start;
static int looping;
static _Atomic long wrong;

FRAME unsigned counted(unsigned depth, unsigned value) {
  if (depth == 0) return value * 2654435761U;
  const unsigned inner = counted(depth - 1, value + 1);
  return inner ^ (inner >> 9U);
}

FRAME unsigned flat(unsigned value) { return counted(0, value) + 1; }
FRAME unsigned deep(unsigned value) { return counted(3, value) + 2; }

static void* work(void* result) {
  prctl(PR_SET_NAME, "worker");
  pthread_barrier_wait(&start);
  unsigned* first = result;
  do {
    unsigned sum = 0;
    for (unsigned round = 0; round < kRounds; round++) sum += flat(round) + deep(sum);
    wrong += *first != 0 && *first != sum;
    *first = sum;
  } while (looping && !finished);
  return NULL;
}

int main(int argc, char** argv) {
  looping = argc > 1 && strcmp(argv[1], "loop") == 0;
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, NULL);
  pthread_t threads[kThreads];
  unsigned sums[kThreads] = {0};
  pthread_barrier_init(&start, NULL, kThreads + 1);
  for (int i = 0; i < kThreads; i++) pthread_create(&threads[i], NULL, work, &sums[i]);
  begin(NULL);
  while (argc > 1 && !looping && sigwaitinfo(&go, NULL) != SIGUSR1) continue;
  pthread_barrier_wait(&start);
  while (looping && !finished) {
    int status = 0;
    if (fork() == 0) _exit(deep(1) == 0);
    wrong += wait(&status) < 0 || status != 0;
    usleep(2000);
  }
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  printf("sum=%u wrong=%ld\n", sums[0] + sums[1] + sums[2] + sums[3], (long)wrong);
  return 0;
}
