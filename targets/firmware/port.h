#pragma once

// What the firmware's tasks and the code for one CPU know of each other.

#include <stdint.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

/// Lays out a stack from which the switcher will start `entry`, and gives its stack pointer.
void* prepare_stack(uintptr_t* top, void (*entry)(void));
/// Starts the timer, and the task with that stack.
_Noreturn void start_tasks(void* sp);
/// Has the switcher run now.
void yield(void);
/// Raise an interrupt that calls on_outer(), and a more urgent one that calls on_inner().
void raise_outer(void);
void raise_inner(void);
void wait_for_interrupt(void);

int main(void);
void on_timer(void);
void on_outer(void);
void on_inner(void);
/// Takes the stack pointer of the task that has run, and gives that of the next.
void* switch_task(void* sp);
/// Where a task would return to.
void task_ended(void);
