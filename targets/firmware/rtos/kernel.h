#pragma once

// The files beside this one keep the state of app.c's tasks in the structures of a well-known kernel, with the names
// that a debugger looks for. They schedule nothing.

#include "../port.h"

enum { kTasks = 6, kStackWords = 256 };

/// How a task spends the time between its turns.
enum State { kReady, kDelayed, kOnMutex, kOnQueue, kSuspended };

extern const unsigned char stack_fill;

void kernel_start(void);
void kernel_create(int task, const char* name, uintptr_t* stack);
/// As prepare_stack(), unless the kernel starts its tasks in a way of its own.
void* kernel_prepare(int task, uintptr_t* top, void (*entry)(void));
void kernel_delete(int task);
void kernel_set_state(int task, enum State state);
void kernel_set_holder(int task);
void kernel_run(int task);
/// Rewrites what the port's switcher has saved at `sp` in the kernel's own layout. `saved` is a copy of it.
void kernel_save(int task, uintptr_t* sp, const uintptr_t* saved);
/// Makes the list that has this task lead on to `next`.
void kernel_corrupt(int task, void* next);
void* kernel_list_item(int task);

/// Called in the middle of each update of a list.
void halfway(void);

#ifdef __riscv
enum { kMostSavedWords = 32 };
static inline int saved_words(const uintptr_t* saved) { return saved != 0 ? kMostSavedWords : 0; }
#else
enum { kReturn = 8, kMostSavedWords = 25 };
/// r4 to r11, the exception return, and s16 to s31 if that says so.
static inline int saved_words(const uintptr_t* saved) {
  return (saved[kReturn] & 0x10) != 0 ? kReturn + 1 : kMostSavedWords;
}
#endif

static inline void copy_words(uintptr_t* to, const uintptr_t* from, int count) {
  for (volatile uintptr_t* word = to; count > 0; --count) *word++ = *from++;
}

static inline void copy_name(volatile char* to, const char* from) {
  while ((*to++ = *from++) != 0) {
  }
}
