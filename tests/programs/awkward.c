// Calls that are hard to count or to get past with a breakpoint. Usage: awkward CASE [wait]. It prints what it has
// computed and seen. With "wait" it begins at SIGUSR1.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "work.h"

#define FUNCTION(name, mode, body)                                                                                    \
  __asm__(".pushsection .text\n.p2align 4\n" mode "\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" body \
          "\n.size " #name ", . - " #name "\n.popsection");
#define FIRST(name, mode, body) \
  long name(long);              \
  FUNCTION(name, mode, body)

// Each first_* function begins with another kind of instruction that depends on where it is. `peek` loads through its
// argument at once, and `count_down` loops to its first instruction.
#if defined(__x86_64__)
__attribute__((used)) static long stored = 7;
FIRST(first_load, "", "mov stored(%rip), %rax; add %rdi, %rax; ret")
FIRST(first_compare, "", "cmpq $7, stored(%rip); sete %al; movzbl %al, %eax; ret")
FIRST(first_jump, "", "jmp first_load")
FIRST(first_call, "", "call first_load; call first_compare; ret")
__attribute__((used)) static long (*pointer)(long) = first_load;
FIRST(first_far_call, "", "call *pointer(%rip); inc %rax; ret")
FIRST(first_far_jump, "", "jmp *pointer(%rip)")
// first_unlocked begins within the first instruction of first_locked.
__attribute__((used)) static long tally;
FIRST(first_locked, "",
      "lock\n.globl first_unlocked; "
      ".type first_unlocked, %function; first_unlocked: incq tally(%rip); mov tally(%rip), %rax; ret; "
      ".size first_unlocked, . - first_unlocked")
FIRST(peek, "", "mov (%rdi), %rax; ret")
FIRST(count_down, "", "1: dec %rdi; jg 1b; mov %rdi, %rax; ret")
#define FIRSTS first_load, first_compare, first_jump, first_call, first_far_call, first_far_jump
#define PC_OF(context) (context)->uc_mcontext.gregs[REG_RIP]
#elif defined(__arm__)
#define ARM ".syntax unified\n.arm"
#define THUMB ".syntax unified\n.thumb\n.thumb_func"
#define REAL_LITERAL "vldr d0, 1f; vcvt.s32.f64 s0, d0; vmov r0, s0; bx lr; .p2align 3; 1: .double 42"
FIRST(first_literal, THUMB, "ldr r1, 1f; add r0, r1; bx lr; .p2align 2; 1: .word 7")
FIRST(first_literal_arm, ARM, "ldr r1, 1f; add r0, r1; bx lr; 1: .word 9")
FIRST(first_real, THUMB, REAL_LITERAL)
FIRST(first_real_arm, ARM, REAL_LITERAL)
FIRST(first_address, THUMB, "adr r1, 1f; ldr r0, [r1]; bx lr; .p2align 2; 1: .word 11")
FIRST(first_address_arm, ARM, "adr r1, 1f; ldr r0, [r1]; bx lr; 1: .word 13")
FIRST(first_test, THUMB, "cbz r0, 1f; movs r0, #5; 1: adds r0, #1; bx lr")
FIRST(first_jump, THUMB, "b.w first_literal")
FIRST(first_call, THUMB, "push {r4, lr}; bl first_literal; blx first_literal_arm; bl first_test; pop {r4, pc}")
FIRST(peek, THUMB, "ldr r0, [r0]; bx lr")
FIRST(count_down, THUMB, "1: subs r0, #1; bgt 1b; bx lr")
#ifndef __thumb__
__asm__(".arm");
#endif
#define FIRSTS                                                                                                \
  first_literal, first_literal_arm, first_real, first_real_arm, first_address, first_address_arm, first_test, \
      first_jump, first_call
#define PC_OF(context) ((context)->uc_mcontext.arm_pc | 1)
#elif defined(__aarch64__)
FIRST(first_address, "", "adr x1, 1f; ldr w0, [x1]; ret; 1: .word 11")
FIRST(first_page, "", "adrp x1, 1f; ldr w0, [x1, :lo12:1f]; ret; 1: .word 13")
FIRST(first_test, "", "cbz x0, 1f; mov x0, 5; 1: add x0, x0, 1; ret")
FIRST(first_bit, "", "tbnz x0, 1, 1f; mov x0, 5; 1: add x0, x0, 1; ret")
FIRST(first_jump, "", "b first_test")
FIRST(first_call, "", "stp x29, x30, [sp, -16]!; bl first_bit; bl first_test; ldp x29, x30, [sp], 16; ret")
FIRST(peek, "", "ldr x0, [x0]; ret")
FIRST(count_down, "", "1: subs x0, x0, 1; b.gt 1b; ret")
#define FIRSTS first_address, first_page, first_test, first_bit, first_jump, first_call
#define PC_OF(context) (context)->uc_mcontext.pc
#else
#error "no code for this CPU"
#endif

enum { kCalls = 100 };

static volatile long seen;
static sigjmp_buf escape;
static void* page;

FRAME long tiny(long value) { return value + 1; }
FRAME long slow(long value) { return usleep(50000) + value; }
FRAME void leaving(int leave) {
  if (leave) siglongjmp(escape, 1);
}
static inline __attribute__((always_inline)) void folded(void) { seen++; }
static inline __attribute__((always_inline)) void partly(void) { seen += 2; }

static long firsts(void) {
  long (*const all[])(long) = {FIRSTS};
  long sum = 0;
  for (long value = 0; value < 10; value++) {
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) sum = (sum * 3 + all[i](value)) % 1000003;
  }
  return sum;
}

static long loops(void) {
  long sum = 0;
  for (int i = 0; i < kCalls; i++) sum += count_down(5) + 1;
  return sum;
}

static long jumps(void) {
  for (volatile int i = 0; i < kCalls; i++) {
    if (sigsetjmp(escape, 0) == 0) leaving(i % 4 != 0);
    seen++;
  }
  return 0;
}

static void open_page(int signal, siginfo_t* info, void* context) {
  seen += signal == SIGSEGV && info->si_addr == page && (uintptr_t)PC_OF((ucontext_t*)context) == (uintptr_t)peek;
  mprotect(page, 1, PROT_READ);
}

static long faults(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long sum = 0;
  for (int i = 0; i < kCalls; i++) sum += mprotect(page, 1, PROT_NONE) + peek((long)page) + 1;
  return sum;
}

static _Atomic long received;

static void count_signal(int signal) { received += tiny(signal) - signal; }

static void* send_signals(void* receiver) {
  for (int i = 0; i < kCalls; i++) {
    pthread_kill(*(pthread_t*)receiver, SIGRTMIN);
    usleep(50);
  }
  return NULL;
}

/// Half of the calls are in handlers, which mostly interrupt the other half at their breakpoint.
static long signals(void) {
  signal(SIGRTMIN, count_signal);
  pthread_t self = pthread_self();
  pthread_t sender;
  pthread_create(&sender, NULL, send_signals, &self);
  for (int i = 0; i < kCalls; i++) seen = tiny(seen);
  pthread_join(sender, NULL);
  while (received < kCalls) usleep(1000);
  return received;
}

static void note_signal(int signal) { seen += signal; }

static long traps(void) {
  signal(SIGTRAP, note_signal);
  long sum = 0;
  for (int i = 0; i < kCalls; i++) {
    sum = tiny(sum);
    raise(SIGTRAP);
#ifdef __x86_64__
    __asm__ volatile("int3");
#endif
  }
  return sum;
}

static int call_and_end(void* unused) { return tiny(unused != NULL) == 1 ? 0 : 1; }

static long children(void) {
  static char stack[1 << 16] __attribute__((aligned(16)));
  long sum = 0;
  for (int i = 0; i < kCalls; i++) {
    sum = tiny(sum);
    pid_t child = 0;
    if (i % 20 == 0 && (child = fork()) == 0) _exit(call_and_end(NULL));
    if (i % 20 == 5) child = clone(call_and_end, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    if (i % 20 == 10) child = clone(call_and_end, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    if (i % 20 == 15) posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char*[]){"awkward", NULL}, environ);
    int status = -1;
    if (child > 0) seen += waitpid(child, &status, 0) == child && status == 0;
  }
  return sum;
}

/// Only root may write to the memory of such a process's children.
static long secretive(void) {
  prctl(PR_SET_DUMPABLE, 0);
  return children();
}

static long times(void) {
  long sum = 0;
  for (int i = 0; i < kCalls; i++) sum = i % 10 == 0 ? slow(tiny(sum)) : tiny(sum);
  return sum;
}

static long inlining(void) {
  void (*volatile indirect)(void) = partly;
  folded();
  partly();
  indirect();
  return 0;
}

static long execs(void) {
  seen = tiny(0);
  return execl("/proc/self/exe", "awkward", "times", (char*)NULL);
}

static long libraries(void) {
  long sum = 0;
  for (int i = 0; i < kCalls / 10; i++) {
    void* library = dlopen("libz.so.1", RTLD_NOW);
    unsigned long (*bound)(unsigned long) = NULL;
    *(void**)&bound = dlsym(library, "compressBound");
    for (int k = 0; k < 10; k++) sum += (long)bound(k);
    dlclose(library);
  }
  return sum;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    long (*run)(void);
  } cases[] = {{"firsts", firsts},     {"loops", loops},         {"jumps", jumps},       {"faults", faults},
               {"signals", signals},   {"traps", traps},         {"children", children}, {"times", times},
               {"inlining", inlining}, {"libraries", libraries}, {"execs", execs},       {"secretive", secretive}};
  if (argc < 2) return 0;
  if (argc > 2) {
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    begin(NULL);
    while (sigwaitinfo(&go, NULL) != SIGUSR1) continue;
  }
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    const long result = cases[i].run();
    printf("result=%ld seen=%ld\n", result, seen);
  }
  return 0;
}
