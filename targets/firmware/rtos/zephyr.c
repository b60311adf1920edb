// The structures of Zephyr 3 and 4, with CONFIG_THREAD_MONITOR, CONFIG_THREAD_NAME and CONFIG_THREAD_STACK_INFO.

#include "kernel.h"

struct link {
  struct link* next;
  struct link* prev;
};

struct k_thread {
  struct {
    struct link* pended_on;
    uint8_t thread_state;
    struct {
      struct link node;
    } timeout;
  } base;
  struct {
#ifdef __riscv
    uintptr_t sp, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11;
#else
    uintptr_t v1, v2, v3, v4, v5, v6, v7, v8, psp;
#endif
  } callee_saved;
  struct k_thread* volatile next_thread;
  char name[32];
  struct {
    uintptr_t start;
    uintptr_t size;
  } stack_info;
  struct {
    union {
      uint32_t mode;
      struct {
        uint8_t mode_bits;
        uint8_t mode_exc_return;
      };
    };
  } arch;
};

struct z_kernel {
  struct _cpu {
    uint32_t nested;
    struct k_thread* volatile current;
  } cpus[1];
  struct k_thread* volatile threads;
} _kernel;

struct k_mutex {
  struct link wait_q;
  struct k_thread* owner;
} bus;

struct k_msgq {
  struct link wait_q;
  uintptr_t msg_size;
} packets;

const unsigned char stack_fill = 0xaa;
static struct k_thread blocks[kTasks];

void kernel_start(void) { _kernel.threads = blocks; }

void kernel_create(int task, const char* name, uintptr_t* stack) {
  struct k_thread* block = &blocks[task];
  block->stack_info.start = (uintptr_t)stack;
  block->stack_info.size = kStackWords * sizeof *stack;
  copy_name(block->name, name);
  if (task > 0) block[-1].next_thread = block;
}

static void (*entries[kTasks])(void);

/// Its code does not show that it never returns.
FRAME static void z_thread_entry(void) {
  entries[_kernel.cpus[0].current - blocks]();
  halfway();
}

/// Zephyr does not set a new thread's return address, which so has the stack's fill.
void* kernel_prepare(int task, uintptr_t* top, void (*entry)(void)) {
  entries[task] = entry;
  uintptr_t* sp = prepare_stack(top, z_thread_entry);
  for (uintptr_t* word = sp; word < top; ++word) {
    if (*word == (uintptr_t)task_ended) *word = UINTPTR_MAX / 0xff * stack_fill;
  }
  return sp;
}

void kernel_delete(int task) {
  blocks[task].base.thread_state = 8;
  halfway();
  blocks[task - 1].next_thread = 0;
}

void kernel_set_state(int task, enum State state) {
  static const uint8_t bits[] = {[kReady] = 128, [kDelayed] = 16, [kOnMutex] = 2, [kOnQueue] = 2, [kSuspended] = 16};
  struct k_thread* block = &blocks[task];
  block->base.pended_on = state == kOnMutex ? &bus.wait_q : state == kOnQueue ? &packets.wait_q : 0;
  block->base.timeout.node.next = state == kDelayed ? &block->base.timeout.node : 0;
  block->base.thread_state = bits[state];
}

void kernel_set_holder(int task) { bus.owner = &blocks[task]; }
void kernel_run(int task) { _kernel.cpus[0].current = &blocks[task]; }
void kernel_corrupt(int task, void* next) { blocks[task].next_thread = next; }
void* kernel_list_item(int task) { return &blocks[task]; }

void kernel_save(int task, uintptr_t* sp, const uintptr_t* saved) {
  struct k_thread* block = &blocks[task];
#ifdef __riscv
  // A thread is switched out inside the trap handler, and goes on there.
  extern char after_on_trap[];
  block->callee_saved.sp = (uintptr_t)sp;
  block->callee_saved.ra = (uintptr_t)after_on_trap;
  block->callee_saved.s0 = saved[8];
#else
  copy_words((uintptr_t*)&block->callee_saved, saved, 8);
  block->callee_saved.psp = (uintptr_t)(sp + saved_words(saved));
  block->arch.mode_exc_return = (uint8_t)saved[kReturn];
#endif
}
