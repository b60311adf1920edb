// Firmware with two tasks, a timer that switches between them, and two interrupts that nest. Its time goes to
//
//   40%  control_task > control_step > filter
//   30%  logger_task > format > checksum
//   20%  control_task > control_step > (interrupt) on_outer > receive
//   10%  control_task > control_step > (interrupt) on_outer > (interrupt) on_inner > urgent
//
// With -DIDLE it also sleeps, and with -DNO_TASKS all of it runs on the main stack.

#include "port.h"

// After each halt QEMU translates the code anew. The loops are long, so that the time for that hardly counts.
enum { kRoundsPerPercent = 50000, kStackWords = 256 };

#define SPIN(percent)                                                 \
  do {                                                                \
    uint32_t state = 1;                                               \
    for (long left = (percent)*kRoundsPerPercent; left > 0; --left) { \
      state = (state * 1664525U + 1013904223U) ^ (state >> 7U);       \
      __asm__ volatile("" : "+r"(state));                             \
    }                                                                 \
    check((percent) / 10, state);                                     \
  } while (0)

// A debugger can read these to see that the firmware runs, and that it always computes the same.
volatile uint32_t rounds;
volatile uint32_t errors;

static volatile uint32_t ticks;
static volatile int turn;
static uint32_t results[5];

FRAME static void check(int slot, uint32_t result) {
  uint32_t* expected = &results[slot];
  if (*expected != 0 && *expected != result) ++errors;
  *expected = result;
}

// An emulator runs a loop slower if it straddles two pages.
#define WORK __attribute__((aligned(128))) FRAME static void
WORK filter(void) { SPIN(40); }
WORK checksum(void) { SPIN(30); }
WORK receive(void) { SPIN(20); }
WORK urgent(void) { SPIN(10); }

/// Nothing calls this. The linker drops it, and leaves its debug information at address 0, over the real code.
FRAME void unused(volatile uint32_t* port) {
  volatile uint32_t buffer[32];
#pragma GCC unroll 400
  for (int i = 0; i < 400; ++i) check(0, buffer[i & 31] = *port);
}

FRAME void on_timer(void) { ++ticks; }
FRAME void on_inner(void) { urgent(); }

FRAME void on_outer(void) {
  receive();
  raise_inner();
}

FRAME static void control_step(void) {
#ifdef __ARM_FP
  // From here on, exceptions push floating-point state too.
  static volatile float gain = 1;
  gain = gain * 0.5F + 1;
#endif
  filter();
  raise_outer();
  ++rounds;
}

FRAME static void format(void) {
  volatile char line[48];
  line[0] = (char)ticks;
  checksum();
  line[1] = line[0];
}

FRAME static void rest(void) {
#ifdef IDLE
  for (const uint32_t start = ticks; ticks == start;) wait_for_interrupt();
#endif
}

#ifdef NO_TASKS

void* switch_task(void* sp) { return sp; }

FRAME int main(void) {
  for (;;) {
    control_step();
    format();
  }
}

#else

static uintptr_t control_stack[kStackWords] __attribute__((aligned(16)));
static uintptr_t logger_stack[kStackWords] __attribute__((aligned(16)));
static void* task_sp[2];
static int current;

FRAME static void pass_turn(int mine) {
  turn = !mine;
  while (turn != mine) yield();
}

FRAME static void control_task(void) {
  for (;;) {
    control_step();
    pass_turn(0);
  }
}

FRAME static void logger_task(void) {
  for (;;) {
    format();
    rest();
    pass_turn(1);
  }
}

FRAME void* switch_task(void* sp) {
  task_sp[current] = sp;
  current = turn;
  return task_sp[current];
}

FRAME int main(void) {
  task_sp[1] = prepare_stack(logger_stack + kStackWords, logger_task);
  start_tasks(prepare_stack(control_stack + kStackWords, control_task));
}

#endif

void task_ended(void) {
  for (;;) rest();
}
