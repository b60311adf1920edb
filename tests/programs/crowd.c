// A few busy threads among many more that are busy and nice. At the end it prints the CPU time of each kind.
// Usage: crowd FEW MANY

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "work.h"

static pthread_barrier_t all_there;
static atomic_llong used[2];

FRAME static void work_of_the_few(void) { SPIN(100000); }
FRAME static void work_of_the_many(void) { SPIN(100000); }

static void* compute(void* nice) {
  if (nice) setpriority(PRIO_PROCESS, 0, 12);
  pthread_barrier_wait(&all_there);
  while (!finished) nice ? work_of_the_many() : work_of_the_few();
  used[nice != NULL] += nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  return NULL;
}

int main(int argc, char** argv) {
  enum { kMostThreads = 1000 };
  static pthread_t threads[kMostThreads];
  const long few = number_argument(argc, argv, 1, 1);
  const long all = few + number_argument(argc, argv, 2, 1);
  if (all > kMostThreads) return 2;
  pthread_barrier_init(&all_there, NULL, (unsigned)all + 1);
  for (long i = 0; i < all; ++i) pthread_create(&threads[i], NULL, compute, i < few ? NULL : threads);
  pthread_barrier_wait(&all_there);
  begin(NULL);
  for (long i = 0; i < all; ++i) pthread_join(threads[i], NULL);
  printf("few=%lld many=%lld\n", (long long)used[0], (long long)used[1]);
  return 0;
}
