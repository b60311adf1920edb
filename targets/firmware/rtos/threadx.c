// The structures of ThreadX 6.

#include "kernel.h"

struct TX_THREAD_STRUCT {
  uint32_t tx_thread_id;
  uint32_t tx_thread_run_count;
  void* tx_thread_stack_ptr;
  void* tx_thread_stack_start;
  void* tx_thread_stack_end;
  const char* tx_thread_name;
  unsigned tx_thread_state;
  void* tx_thread_suspend_control_block;
  struct TX_THREAD_STRUCT* volatile tx_thread_created_next;
};

struct TX_MUTEX_STRUCT {
  uint32_t tx_mutex_id;
  const char* tx_mutex_name;
  struct TX_THREAD_STRUCT* tx_mutex_owner;
} first_mutex;

struct TX_QUEUE_STRUCT {
  uint32_t tx_queue_id;
  const char* tx_queue_name;
} first_queue;

struct TX_THREAD_STRUCT* volatile _tx_thread_current_ptr;
struct TX_THREAD_STRUCT* volatile _tx_thread_created_ptr;

const unsigned char stack_fill = 0xef;
static struct TX_THREAD_STRUCT blocks[kTasks];

void kernel_start(void) {
  first_mutex.tx_mutex_name = "bus";
  first_queue.tx_queue_name = "packets";
  _tx_thread_created_ptr = blocks;
}

void kernel_create(int task, const char* name, uintptr_t* stack) {
  struct TX_THREAD_STRUCT* block = &blocks[task];
  block->tx_thread_stack_start = stack;
  block->tx_thread_stack_end = (char*)(stack + kStackWords) - 1;
  block->tx_thread_name = name;
  block->tx_thread_state = 3;
  block->tx_thread_id = 0x54485244;
  block->tx_thread_created_next = blocks;
  if (task > 0) block[-1].tx_thread_created_next = block;
}

void kernel_delete(int task) {
  blocks[task].tx_thread_id = 0;
  halfway();
  blocks[task - 1].tx_thread_created_next = blocks;
}

void kernel_set_state(int task, enum State state) {
  static const unsigned numbers[] = {[kReady] = 0, [kDelayed] = 4, [kOnMutex] = 13, [kOnQueue] = 5, [kSuspended] = 3};
  blocks[task].tx_thread_suspend_control_block = state == kOnMutex ? (void*)&first_mutex : &first_queue;
  blocks[task].tx_thread_state = numbers[state];
}

void kernel_run(int task) {
  ++blocks[task].tx_thread_run_count;
  _tx_thread_current_ptr = &blocks[task];
}

void kernel_set_holder(int task) { first_mutex.tx_mutex_owner = &blocks[task]; }
void kernel_corrupt(int task, void* next) { blocks[task].tx_thread_created_next = next; }
void* kernel_list_item(int task) { return &blocks[task]; }

void kernel_save(int task, uintptr_t* sp, const uintptr_t* saved) {
#ifdef __riscv
  // Which register each word has, from the second on.
  static const unsigned char order[] = {27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 9,  8,  31, 30, 29,
                                        28, 7,  6,  5,  17, 16, 15, 14, 13, 12, 11, 10, 1,  2,  0};
  sp[0] = 1;
  for (unsigned i = 0; i < sizeof order; ++i) sp[i + 1] = saved[order[i]];
#else
  const int floating_point = saved_words(saved) - kReturn - 1;
  copy_words(sp, saved + kReturn, 1 + floating_point);
  copy_words(sp + 1 + floating_point, saved, 8);
#endif
  blocks[task].tx_thread_stack_ptr = sp;
}
