// The structures of FreeRTOS 10 and 11.

#include "kernel.h"

struct xLIST_ITEM {
  uintptr_t xItemValue;
  struct xLIST_ITEM* volatile pxNext;
  struct xLIST_ITEM* volatile pxPrevious;
  void* pvOwner;
  struct xLIST* volatile pxContainer;
};

struct xLIST {
  uintptr_t uxNumberOfItems;
  struct xLIST_ITEM* pxIndex;
  struct {
    uintptr_t xItemValue;
    struct xLIST_ITEM* pxNext;
    struct xLIST_ITEM* pxPrevious;
  } xListEnd;
};

struct tskTaskControlBlock {
  uintptr_t* pxTopOfStack;
  struct xLIST_ITEM xStateListItem;
  struct xLIST_ITEM xEventListItem;
  uintptr_t uxPriority;
  uintptr_t* pxStack;
  char pcTaskName[16];
};

struct QueueDefinition {
  char* pcHead;
  char* pcWriteTo;
  union {
    struct {
      struct tskTaskControlBlock* xMutexHolder;
      uintptr_t uxRecursiveCallCount;
    } xSemaphore;
  } u;
  struct xLIST xTasksWaitingToSend;
  struct xLIST xTasksWaitingToReceive;
  uintptr_t uxItemSize;
};

struct tskTaskControlBlock* volatile pxCurrentTCB;
struct xLIST pxReadyTasksLists[3], xDelayedTaskList1, xDelayedTaskList2, xPendingReadyList, xSuspendedTaskList;
// Servers read these too.
struct xLIST *pxDelayedTaskList, *pxOverflowDelayedTaskList, xTasksWaitingTermination;
volatile uintptr_t uxCurrentNumberOfTasks, uxTopUsedPriority, uxTopReadyPriority, xSchedulerRunning;

struct QueueDefinition *bus, *packets;

const unsigned char stack_fill = 0xa5;
static struct tskTaskControlBlock blocks[kTasks];
static struct QueueDefinition queues[2];

static struct xLIST_ITEM* end_of(struct xLIST* list) {
  struct xLIST_ITEM* volatile end = (void*)&list->xListEnd;
  return end;
}

static void clear(struct xLIST* list) {
  end_of(list)->xItemValue = UINTPTR_MAX;
  list->pxIndex = end_of(list)->pxNext = end_of(list)->pxPrevious = end_of(list);
}

/// To the end of `list`, or out of all lists if that is null.
static void move(struct xLIST_ITEM* item, struct xLIST* list) {
  if (item->pxContainer != 0) {
    item->pxNext->pxPrevious = item->pxPrevious;
    item->pxPrevious->pxNext = item->pxNext;
    halfway();
    --item->pxContainer->uxNumberOfItems;
    item->pxContainer = 0;
  }
  if (list == 0) return;
  item->pxNext = end_of(list);
  item->pxPrevious = end_of(list)->pxPrevious;
  item->pxPrevious->pxNext = end_of(list)->pxPrevious = item;
  halfway();
  item->pxContainer = list;
  ++list->uxNumberOfItems;
}

void kernel_start(void) {
  for (int priority = 0; priority < 3; ++priority) clear(&pxReadyTasksLists[priority]);
  clear(pxDelayedTaskList = &xDelayedTaskList1);
  clear(pxOverflowDelayedTaskList = &xDelayedTaskList2);
  clear(&xPendingReadyList);
  clear(&xSuspendedTaskList);
  clear(&xTasksWaitingTermination);
  for (int i = 0; i < 2; ++i) {
    clear(&queues[i].xTasksWaitingToSend);
    clear(&queues[i].xTasksWaitingToReceive);
  }
  bus = &queues[0];
  packets = &queues[1];
  packets->pcHead = packets->pcWriteTo = (char*)packets;
  packets->uxItemSize = 4;
  uxTopUsedPriority = 2;
  uxTopReadyPriority = xSchedulerRunning = 1;
}

void kernel_create(int task, const char* name, uintptr_t* stack) {
  struct tskTaskControlBlock* block = &blocks[task];
  block->xStateListItem.pvOwner = block->xEventListItem.pvOwner = block;
  block->uxPriority = task == kTasks - 1 ? 0 : 1;
  block->pxStack = stack;
  copy_name(block->pcTaskName, name);
  ++uxCurrentNumberOfTasks;
}

void kernel_delete(int task) {
  move(&blocks[task].xStateListItem, 0);
  --uxCurrentNumberOfTasks;
}

void kernel_set_state(int task, enum State state) {
  struct tskTaskControlBlock* block = &blocks[task];
  struct QueueDefinition* queue = state == kOnMutex ? bus : packets;
  ++block->xStateListItem.xItemValue;
  move(&block->xEventListItem, state == kOnMutex || state == kOnQueue ? &queue->xTasksWaitingToReceive : 0);
  move(&block->xStateListItem, state == kReady     ? &pxReadyTasksLists[block->uxPriority]
                               : state == kDelayed ? &xDelayedTaskList1
                                                   : &xSuspendedTaskList);
}

void kernel_set_holder(int task) { bus->u.xSemaphore.xMutexHolder = &blocks[task]; }
void kernel_run(int task) { pxCurrentTCB = &blocks[task]; }
void kernel_corrupt(int task, void* next) { blocks[task].xStateListItem.pxNext = next; }
void* kernel_list_item(int task) { return &blocks[task].xStateListItem; }

void kernel_save(int task, uintptr_t* sp, const uintptr_t* saved) {
#if defined(__riscv)
  ++sp;
  sp[0] = saved[0];
  sp[1] = saved[1];
  copy_words(sp + 2, saved + 5, 27);
  sp[29] = 0;
  sp[30] = saved[2];
#elif defined(__ARM_ARCH_8M_MAIN__)
  --sp;
  sp[0] = (uintptr_t)blocks[task].pxStack;
  sp[1] = saved[kReturn];
  copy_words(sp + 2, saved, 8);
#elif defined(__ARM_FP)
  (void)saved;
#else
  copy_words(++sp, saved, 8);
#endif
  blocks[task].pxTopOfStack = sp;
}
