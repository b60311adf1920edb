// Threads and processes that come and go. The first argument chooses how; a SIGUSR1 sets off those that happen once.

#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "work.h"

static char** arguments;
static volatile sig_atomic_t triggered;

static void trigger(int signal) { triggered = signal; }

FRAME static void wait_for_trigger(void) {
  while (!triggered && !finished) SPIN(10000);
}

FRAME static void* brief(void* unused) {
  SPIN(500000);
  return unused;
}

FRAME static void* lasting(void* unused) {
  while (!finished) SPIN(10000);
  return unused;
}

FRAME static void* replace_program(void* unused) {
  wait_for_trigger();
  execv(arguments[2], arguments + 2);
  return unused;
}

FRAME static void* start_anew(void* unused) {
  SPIN(500000);
  execv(arguments[0], arguments);
  return unused;
}

FRAME static void in_child(void) { SPIN(20000000); }

static void run_children(void) {
  static long children;
  static long failed;
  for (; !finished; ++children) {
    int status = 0;
    pid_t child = 0;
    if (children % 2 == 0) {
      if ((child = fork()) == 0) {
        in_child();
        _exit(0);
      }
    } else if ((child = vfork()) == 0) {  // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested.
      _exit(0);
    }
    SPIN(2000000);
    failed += waitpid(child, &status, WUNTRACED) != child || status != 0;
  }
  printf("children=%ld failed=%ld\n", children, failed);
}

/// The parent of a vfork sleeps uninterruptibly until the child is done.
FRAME static void* unstoppable(void* unused) {
  while (!finished) {
    SPIN(200000);
    if (vfork() == 0) {     // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested.
      usleep(1500 * 1000);  // NOLINT(clang-analyzer-unix.Vfork)
      _exit(0);
    }
  }
  return unused;
}

int main(int argc, char** argv) {
  const char* how = argc > 1 ? argv[1] : "";
  pthread_t thread;
  arguments = argv;
  signal(SIGUSR1, trigger);
  if (strcmp(how, "exec-again") == 0) execv(argv[0], argv);
  if (strcmp(how, "exec-again-from-thread") == 0 && pthread_create(&thread, NULL, start_anew, NULL) == 0) pause();
  begin(NULL);
  if (strcmp(how, "churn") == 0) {
    long threads = 0;
    for (; !finished && pthread_create(&thread, NULL, brief, NULL) == 0; ++threads) pthread_join(thread, NULL);
    printf("threads=%ld\n", threads);
  } else if (strcmp(how, "fork") == 0) {
    run_children();
  } else if (strcmp(how, "vfork") == 0) {
    pthread_create(&thread, NULL, unstoppable, NULL);
    lasting(NULL);
  } else if (strcmp(how, "exec") == 0) {
    replace_program(NULL);
  } else if (strcmp(how, "exec-from-thread") == 0) {
    pthread_create(&thread, NULL, replace_program, NULL);
    pthread_join(thread, NULL);
  } else {
    wait_for_trigger();
    if (strcmp(how, "crash") == 0) raise(SIGSEGV);
    if (strcmp(how, "exit") == 0) return 7;
    pthread_create(&thread, NULL, lasting, NULL);
    if (strcmp(how, "main-exits") == 0) pthread_exit(NULL);
    pthread_join(thread, NULL);
  }
  return 0;
}
