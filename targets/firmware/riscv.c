// Start-up, timer and task switcher for RISC-V's machine mode on QEMU's virt board.

#include "port.h"

#define MSIP (*(volatile uint32_t*)0x2000000)
#define MTIMECMP (*(volatile uint64_t*)0x2004000)
#define MTIME (*(volatile uint64_t*)0x200bff8)

#if __riscv_xlen == 64
#define WORDS \
  ".set word, 8\n .macro put r, i\n sd \\r, \\i*8(sp)\n .endm\n .macro get r, i\n ld \\r, \\i*8(sp)\n .endm\n"
#else
#define WORDS \
  ".set word, 4\n .macro put r, i\n sw \\r, \\i*4(sp)\n .endm\n .macro get r, i\n lw \\r, \\i*4(sp)\n .endm\n"
#endif
#define SAVED "1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

// With -DINTERRUPT_STACK, interrupts are handled on the stack of main(), as most kernels do it. As in Zephyr,
// a call comes first, and a fault leaves by a jump.
#ifdef INTERRUPT_STACK
#define LEAVE_TASK_STACK \
  "call on_inner\n mv a0, sp\n csrr t0, mcause\n bnez t0, 2f\n j on_trap\n 2: bgez t0, 1f\n la sp, __stack_top\n 1: "
#else
#define LEAVE_TASK_STACK ""
#endif

/// A saved context has xN in word N, and these in the words of registers that need no saving.
enum { kPc = 0, kRa = 1, kStatus = 2, kArgument = 10, kContextWords = 32 };
enum { kSoftware = 3, kTimer = 7 };
enum { kYield, kInner };

__asm__(WORDS
        ".section .text.start\n .globl _start\n .type _start, @function\n"
        "_start: la sp, __stack_top\n la t0, trap_entry\n csrw mtvec, t0\n"
        "li t0, 8\n csrw mie, t0\n csrs mstatus, t0\n call main\n 1: j 1b\n .size _start, . - _start\n"

        ".text\n .balign 4\n .type trap_entry, @function\n"
        "trap_entry: addi sp, sp, -32*word\n .irp n, " SAVED
        "\n put x\\n, \\n\n .endr\n"
        "csrr t0, mepc\n put t0, 0\n csrr t0, mstatus\n put t0, 2\n"
        "mv a0, sp\n" LEAVE_TASK_STACK
        "call on_trap\n"
        ".globl after_on_trap\n .set after_on_trap, .\n"
        "resume: mv sp, a0\n get t0, 2\n csrw mstatus, t0\n get t0, 0\n csrw mepc, t0\n"
        ".irp n, " SAVED
        "\n get x\\n, \\n\n .endr\n"
        "addi sp, sp, 32*word\n mret\n .size trap_entry, . - trap_entry");

FRAME static void call_machine(uintptr_t request) {
  register uintptr_t argument __asm__("a0") = request;
  __asm__ volatile("ecall" ::"r"(argument) : "memory");
}

FRAME void yield(void) { call_machine(kYield); }
FRAME void raise_inner(void) { call_machine(kInner); }
FRAME void wait_for_interrupt(void) { __asm__ volatile("wfi"); }

FRAME void raise_outer(void) {
  MSIP = 1;
  while (MSIP != 0) {
  }
}

FRAME void* on_trap(uintptr_t* context) {
  intptr_t cause;
  __asm__ volatile("csrr %0, mcause" : "=r"(cause));
  if (cause >= 0) {
    context[kPc] += 4;
    if (context[kArgument] == kYield) return switch_task(context);
    on_inner();
  } else if ((cause & 15) == kSoftware) {
    MSIP = 0;
    on_outer();
  } else if ((cause & 15) == kTimer) {
    MTIMECMP = MTIME + 100000;  // In 10 ms.
    on_timer();
    return switch_task(context);
  }
  return context;
}

void* prepare_stack(uintptr_t* top, void (*entry)(void)) {
  uintptr_t* context = top - kContextWords;
  context[kPc] = (uintptr_t)entry;
  context[kRa] = (uintptr_t)task_ended;
  context[kStatus] = 0x1880;  // Machine mode, with interrupts on after the return.
  return context;
}

FRAME void start_tasks(void* sp) {
  register void* first __asm__("a0") = sp;
  __asm__ volatile("csrc mstatus, 8\n csrs mie, %1\n tail resume" ::"r"(first), "r"(1 << kTimer) : "memory");
  __builtin_unreachable();
}
