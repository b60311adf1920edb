// Two busy threads, and some that are parked. At the end it prints the CPU time of the busy ones.
// Usage: threads [PARKED [NICE_OF_THE_SECOND]]

#define _GNU_SOURCE
#include <pthread.h>
#include <sys/resource.h>

#include "work.h"

static int niceness;

FRAME static void work_first(void) { SPIN(100000); }
FRAME static void work_second(void) { SPIN(100000); }

FRAME static void* first(void* used) {
  pthread_setname_np(pthread_self(), "first");
  while (!finished) work_first();
  *(int64_t*)used = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  return NULL;
}

FRAME static void* second(void* used) {
  pthread_setname_np(pthread_self(), "second");
  setpriority(PRIO_PROCESS, 0, niceness);
  while (!finished) work_second();
  *(int64_t*)used = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  return NULL;
}

FRAME static void* parked(void* unused) {
  pthread_setname_np(pthread_self(), "parked");
  while (!finished) pause();
  return unused;
}

int main(int argc, char** argv) {
  pthread_t busy[2];
  int64_t used[2];
  niceness = (int)number_argument(argc, argv, 2, 0);
  for (long i = number_argument(argc, argv, 1, 1); i > 0; --i) pthread_create(busy, NULL, parked, NULL);
  pthread_create(&busy[0], NULL, first, &used[0]);
  pthread_create(&busy[1], NULL, second, &used[1]);
  begin(NULL);
  pthread_join(busy[0], NULL);
  pthread_join(busy[1], NULL);
  printf("first=%lld second=%lld\n", (long long)used[0], (long long)used[1]);
  return 0;
}
