// Runs two threads, one after the other, that have the same id and different names. It must own its pid namespace.

#define _GNU_SOURCE
#include <pthread.h>

#include "work.h"

FRAME static void counted(void) { SPIN(10); }

static void* call_once(void* name) {
  pthread_setname_np(pthread_self(), name);
  counted();
  return NULL;
}

int main(void) {
  static char names[][8] = {"first", "second"};
  for (int i = 0; i < 2; ++i) {
    pthread_t thread;
    FILE* last_id = fopen("/proc/sys/kernel/ns_last_pid", "w");
    if (last_id == NULL || fputs("499", last_id) < 0 || fclose(last_id) != 0) return 1;
    pthread_create(&thread, NULL, call_once, names[i]);
    pthread_join(thread, NULL);
    // A real kernel needs longer than this to use up its ids.
    if (i == 0) usleep(1200000);
  }
  return 0;
}
