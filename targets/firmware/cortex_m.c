// Vectors, timer and task switcher for a Cortex-M.

#include "port.h"

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define ICSR REGISTER(0xe000ed04)
#define SHPR3 REGISTER(0xe000ed20)
#define CPACR REGISTER(0xe000ed88)
#define SYST_RVR REGISTER(0xe000e014)
#define NVIC_ISER REGISTER(0xe000e100)
#define NVIC_ISPR REGISTER(0xe000e200)
#define NVIC_IPR0 REGISTER(0xe000e400)

#ifdef __ARM_FP
#define IF_FP(instruction) "tst lr, #0x10\n it eq\n" instruction "\n"
#else
#define IF_FP(instruction)
#endif

extern uint32_t _estack[], _sbss[], _ebss[];

static inline void synchronise(void) { __asm__ volatile("dsb\n isb" ::: "memory"); }

FRAME void yield(void) {
  ICSR = 1U << 28;
  synchronise();
}

FRAME void raise_outer(void) {
  NVIC_ISPR = 1;
  synchronise();
}

FRAME void raise_inner(void) {
  NVIC_ISPR = 2;
  synchronise();
}

FRAME void wait_for_interrupt(void) { __asm__ volatile("wfi"); }

/// r4 to r11 and EXC_RETURN, then the frame that the core pops by itself.
void* prepare_stack(uintptr_t* top, void (*entry)(void)) {
  top[-1] = 1U << 24;
  top[-2] = (uintptr_t)entry & ~1U;
  top[-3] = (uintptr_t)task_ended;
  top[-9] = 0xfffffffd;
  return top - 17;
}

FRAME void start_tasks(void* sp) {
  register void* first __asm__("r0") = sp;
  __asm__ volatile("svc 0" ::"r"(first) : "memory");
  for (;;) {
  }
}

#ifdef __ARM_ARCH_6M__

// This core can load and store only r0 to r7.
#define RESUME                                                                               \
  "movs r1, #16\n add r1, r0\n ldmia r1!, {r4-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n" \
  "mov r11, r7\n ldmia r1!, {r2}\n mov lr, r2\n msr psp, r1\n ldmia r0!, {r4-r7}\n bx lr\n"

__attribute__((naked)) static void svc_handler(void) {
  __asm__("ldr r0, =0xe000e010\n movs r1, #7\n str r1, [r0]\n ldr r0, [sp]\n" RESUME ".ltorg");
}

__attribute__((naked)) static void pendsv_handler(void) {
  __asm__(
      ".syntax unified\n mrs r0, psp\n subs r0, #36\n mov r1, r0\n stmia r1!, {r4-r7}\n"
      "mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n stmia r1!, {r4-r7}\n mov r2, lr\n str r2, [r1]\n"
      "push {r2, r3}\n bl switch_task\n pop {r2, r3}\n" RESUME);
}

#else

__attribute__((naked)) static void svc_handler(void) {
  __asm__(
      "ldr r0, [sp]\n ldmia r0!, {r4-r11, lr}\n msr psp, r0\n"
      "movw r0, #0xe010\n movt r0, #0xe000\n movs r1, #7\n str r1, [r0]\n bx lr");  // The timer starts here.
}

__attribute__((naked)) static void pendsv_handler(void) {
  __asm__("mrs r0, psp\n" IF_FP("vstmdbeq r0!, {s16-s31}")  //
          "stmdb r0!, {r4-r11, lr}\n push {r2, r3}\n bl switch_task\n pop {r2, r3}\n"
          "ldmia r0!, {r4-r11, lr}\n" IF_FP("vldmiaeq r0!, {s16-s31}")  //
          "msr psp, r0\n bx lr");
}

#endif

FRAME static void systick_handler(void) {
  on_timer();
  ICSR = 1U << 28;
}

FRAME void reset_handler(void) {
  for (volatile uint32_t* word = _sbss; word < _ebss; ++word) *word = 0;
#ifdef __ARM_FP
  CPACR = 15U << 20;
  synchronise();
#endif
  SHPR3 = 0x20e00000;  // The timer is the most urgent, and the switcher the least.
  NVIC_IPR0 = 0x4080;
  NVIC_ISER = 3;
  SYST_RVR = 250000 - 1;  // Every 10 ms.
  main();
}

__attribute__((section(".vectors"), used)) static const void* const vectors[] = {
    _estack, reset_handler, [11] = svc_handler, [14] = pendsv_handler, systick_handler, on_outer, on_inner};
