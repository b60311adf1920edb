// A control loop that is late, because two other threads hold its lock. It times who makes it wait. At the end it
// prints that in microseconds, with the number of long holds. Usage: control [SECONDS]

#define _GNU_SOURCE
#include <pthread.h>

#include "work.h"

enum { kMillisecond = 1000000 };

static struct {
  int setpoint;
  pthread_mutex_t lock;
} devices = {0, PTHREAD_MUTEX_INITIALIZER};

static _Atomic int64_t waiting_since = INT64_MAX;
static _Atomic int64_t waited_for_bus;
static _Atomic int64_t waited_for_cleanup;
static _Atomic int64_t cleanups;

static void restart_counts(int signal) {
  (void)signal;
  waited_for_bus = waited_for_cleanup = cleanups = 0;
}

static int64_t wait_caused_since(int64_t locked_at) {
  const int64_t since = waiting_since;
  return since == INT64_MAX ? 0 : nanoseconds(CLOCK_MONOTONIC) - (since > locked_at ? since : locked_at);
}

FRAME static void update_device(void) {
  pthread_mutex_lock(&devices.lock);
  const int64_t locked_at = nanoseconds(CLOCK_MONOTONIC);
  usleep(15000);  // Stands for a transaction on a slow bus.
  waited_for_bus += wait_caused_since(locked_at);
  pthread_mutex_unlock(&devices.lock);
}

FRAME static void clean_up_table(void) {
  pthread_mutex_lock(&devices.lock);
  const int64_t locked_at = nanoseconds(CLOCK_MONOTONIC);
  while (nanoseconds(CLOCK_MONOTONIC) - locked_at < 120L * kMillisecond) SPIN(200000);
  waited_for_cleanup += wait_caused_since(locked_at);
  ++cleanups;
  pthread_mutex_unlock(&devices.lock);
}

FRAME static int read_setpoint(void) {
  waiting_since = nanoseconds(CLOCK_MONOTONIC);
  pthread_mutex_lock(&devices.lock);
  waiting_since = INT64_MAX;
  const int setpoint = devices.setpoint;
  pthread_mutex_unlock(&devices.lock);
  return setpoint;
}

static void* run_bus(void* unused) {
  pthread_setname_np(pthread_self(), "bus");
  for (; !finished; usleep(25000)) update_device();
  return unused;
}

static void* run_housekeeping(void* unused) {
  pthread_setname_np(pthread_self(), "housekeeping");
  for (usleep(500000); !finished; usleep(880000)) clean_up_table();
  return unused;
}

int main(int argc, char** argv) {
  sigset_t all;
  sigset_t before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_create(&thread, NULL, run_bus, NULL);
  pthread_create(&thread, NULL, run_housekeeping, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  signal(SIGUSR1, restart_counts);
  begin(argc > 1 ? argv[1] : NULL);
  for (; !finished; usleep(5000)) read_setpoint();
  printf("update_device=%lld clean_up_table=%lld cleanups=%lld\n", (long long)waited_for_bus / 1000,
         (long long)waited_for_cleanup / 1000, (long long)cleanups);
  return 0;
}
