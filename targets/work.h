#pragma once

// What the workloads share. They are plain C, so that any cross compiler builds them: cc -O2 -g -pthread FILE.c

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/// A function that keeps its own frame and its own name.
#if defined(__clang__)
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/// Computes for `rounds` rounds of equal cost. It is a macro, so the time is the caller's own even in a profile that
/// shows inlined functions.
#define SPIN(rounds)                                            \
  do {                                                          \
    uint32_t state = 1;                                         \
    for (long left = (rounds); left > 0; --left) {              \
      state = (state * 1664525U + 1013904223U) ^ (state >> 7U); \
      __asm__ volatile("" : "+r"(state));                       \
    }                                                           \
  } while (0)

static volatile sig_atomic_t finished;

static inline void finish(int signal) { finished = signal; }

static inline long number_in(const char* text) {
  char* end;
  return strtol(text, &end, 10);
}

/// Sets `finished` on SIGTERM, or after `seconds` if that is given, and says "ready".
static inline void begin(const char* seconds) {
  signal(SIGTERM, finish);
  if (seconds) {
    signal(SIGALRM, finish);
    alarm((unsigned)number_in(seconds));
  }
  puts("ready");
  fflush(stdout);
}

static inline int64_t nanoseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline long number_argument(int argc, char** argv, int index, long otherwise) {
  return argc > index ? number_in(argv[index]) : otherwise;
}
