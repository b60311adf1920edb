// A server that starts a thread for each request. SIGUSR1 prints how many it has served since the last time, and in how
// many microseconds. Usage: requests [ROUNDS_OF_WORK_IN_EACH]

#include <pthread.h>

#include "work.h"

static volatile sig_atomic_t asked;

static void ask(int signal) { asked = signal; }

FRAME static void* serve_request(void* rounds) {
  SPIN(*(const long*)rounds);
  return NULL;
}

int main(int argc, char** argv) {
  long rounds = number_argument(argc, argv, 1, 50000);
  signal(SIGUSR1, ask);
  begin(NULL);
  while (!finished) {
    long served = 0;
    const int64_t start = nanoseconds(CLOCK_MONOTONIC);
    for (pthread_t thread; !asked && !finished; ++served) {
      if (pthread_create(&thread, NULL, serve_request, &rounds) != 0) return 1;
      pthread_join(thread, NULL);
    }
    asked = 0;
    printf("served=%ld microseconds=%lld\n", served, (long long)(nanoseconds(CLOCK_MONOTONIC) - start) / 1000);
    fflush(stdout);
  }
  return 0;
}
