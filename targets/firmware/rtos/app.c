// Firmware with five tasks that take turns, and an interrupt. Its time goes to
//
//   30%  sensor  device_task > poll_device > work     and then it is delayed
//   20%  logger  logger_task > write_log > work       and then it is suspended, while it holds the mutex `bus`
//   20%  motor   device_task > poll_device > work     and then it waits for that mutex
//   15%  net     net_task > parse_packet > work       and then it waits on the queue `packets`
//   10%  ui      ui_task > draw > work                and then it stays ready
//    5%          ui_task > (interrupt) on_outer > work
//
// -DCHURN adds a task that is deleted after each turn, and whose place another takes. With -DSLOW_LISTS much time goes
// to updates of the kernel's lists. -DCORRUPT_TO=POINTER damages a list. With -DDEEP, net nearly fills its stack.

#include "kernel.h"

enum { kSensor, kLogger, kMotor, kNet, kUi, kJob, kRoundsPerPercent = 20000 };

// A debugger can read these to see that the firmware runs, and that it always computes the same.
volatile uint32_t rounds;
volatile uint32_t errors;
/// The bytes of each stack that were never written, as of the last round.
volatile uint32_t free_bytes[kTasks];

static uintptr_t stacks[kTasks][kStackWords] __attribute__((aligned(16)));
static struct {
  uintptr_t* sp;
  uintptr_t saved[kMostSavedWords];
} contexts[kTasks];
static int current;
static volatile int turn;
static const enum State between_turns[kTasks] = {kDelayed, kSuspended, kOnMutex, kOnQueue, kReady, kReady};

// An emulator runs a loop slower if it straddles two pages.
__attribute__((aligned(128))) FRAME static void work(int percent) {
  static uint32_t results[31];
  uint32_t state = 1;
  for (long left = (long)percent * kRoundsPerPercent; left > 0; --left) {
    state = (state * 1664525U + 1013904223U) ^ (state >> 7U);
    __asm__ volatile("" : "+r"(state));
  }
  if (results[percent] != 0 && results[percent] != state) ++errors;
  results[percent] = state;
}

FRAME static void end_turn(void) {
#ifdef CHURN
  const int last = kJob;
#else
  const int last = kUi;
#endif
  const int mine = current;
  turn = mine == last ? 0 : mine + 1;
  while (turn != mine) yield();
}

FRAME static void poll_device(void) {
#ifdef __ARM_FP
  // From here on, this task's saved state has floating-point registers.
  static volatile float gain = 1;
  if (current == kMotor) gain = gain * 0.5F + 1;
#endif
  work(current == kSensor ? 30 : 20);
}

FRAME static void parse_packet(void) {
#ifdef DEEP
  volatile uintptr_t packet[kStackWords - 36];
  packet[0] = rounds;
  work(15);
  yield();
  packet[1] = packet[0];
#else
  work(15);
#endif
}

FRAME static void write_log(void) { work(20); }
FRAME static void draw(void) { work(10); }

static void count_free_bytes(void) {
  for (int task = 0; task < kTasks; ++task) {
    uint32_t count = 0;
    while (((volatile unsigned char*)stacks[task])[count] == stack_fill) ++count;
    free_bytes[task] = count & ~3U;
  }
}

#define TASK(name, body)         \
  FRAME static void name(void) { \
    for (;; end_turn()) body;    \
  }
TASK(device_task, poll_device())
TASK(logger_task, write_log())
TASK(net_task, parse_packet())
TASK(ui_task, (draw(), raise_outer(), count_free_bytes(), ++rounds))
TASK(odd_task, work(25))
TASK(even_task, work(25))

FRAME void on_outer(void) { work(5); }
FRAME void on_inner(void) {}
FRAME void on_timer(void) {}

FRAME void halfway(void) {
#ifdef SLOW_LISTS
  work(2);
#endif
}

static void save(int task, uintptr_t* sp) {
  contexts[task].sp = sp;
  copy_words(contexts[task].saved, sp, saved_words(sp));
  kernel_save(task, sp, contexts[task].saved);
}

static void* restore(int task) {
  kernel_set_state(task, kReady);
  kernel_run(current = task);
  copy_words(contexts[task].sp, contexts[task].saved, saved_words(contexts[task].saved));
  return contexts[task].sp;
}

__attribute__((weak)) void* kernel_prepare(int task, uintptr_t* top, void (*entry)(void)) {
  (void)task;
  return prepare_stack(top, entry);
}

static void create(int task, const char* name, void (*entry)(void)) {
  volatile unsigned char* stack = (unsigned char*)stacks[task];
  for (unsigned i = 0; i < sizeof stacks[task]; ++i) stack[i] = stack_fill;
  kernel_create(task, name, stacks[task]);
  save(task, kernel_prepare(task, stacks[task] + kStackWords, entry));
  kernel_set_state(task, between_turns[task]);
}

FRAME void* switch_task(void* sp) {
  if (turn == current) return sp;
  save(current, sp);
  kernel_set_state(current, between_turns[current]);
#ifdef CHURN
  if (turn == kNet) kernel_delete(kJob);
  if (turn == kUi) (rounds & 1) != 0 ? create(kJob, "odd", odd_task) : create(kJob, "even", even_task);
#endif
  return restore(turn);
}

FRAME int main(void) {
  kernel_start();
  create(kSensor, "sensor", device_task);
  create(kLogger, "logger", logger_task);
  create(kMotor, "motor", device_task);
  create(kNet, "net", net_task);
  create(kUi, "ui", ui_task);
  kernel_set_holder(kLogger);
#if defined(CHURN) || defined(CORRUPT_TO)
  create(kJob, "even", even_task);
#endif
#ifdef CORRUPT_TO
  kernel_corrupt(kJob, (void*)(CORRUPT_TO));
#endif
  (void)odd_task;
  (void)even_task;
  start_tasks(restore(kSensor));
}

void task_ended(void) {
  for (;;) ++errors;
}
