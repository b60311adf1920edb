// FreeRTOS has no list of all tasks. Each task is in the list for its state, by an item in its control block. A second
// item is in the list of the queue or event group that it waits for. Mutexes and semaphores are queues.

#include <algorithm>

#include "capture/firmware/rtos/kernel.h"

namespace pmp {
namespace {

class FreeRtos final : public Kernel {
 public:
  explicit FreeRtos(const FirmwareTarget& target) : Kernel(target) {
    for (const std::string_view name : {"xDelayedTaskList1", "xDelayedTaskList2"})
      lists_.push_back(variable(name).address);
    if (suspended_ != nullptr) lists_.push_back(suspended_->address);
  }

  Layout layout() const override { return {"freertos", block_, running_, name_, false, top_of_stack_, '\xa5'}; }

  bool is_task(Address task) override { return memory.get(task + state_item_.offset, owner_) == task; }

  Range stack_of(Address task) override {
    const Address start = memory.get(task, stack_);
    const Address allocated = end_of_allocation(start);
    if (!end_of_stack_.exists()) return {start, allocated};
    // The kernel notes the last word, after rounding its address down to 8 or 16 bytes.
    const Address last = memory.get(task, end_of_stack_);
    return {start, allocated - last <= 16 ? allocated : last + 8};
  }

  bool list(std::vector<Address>& tasks) override {
    memory.request({ready_.address, ready_.address + ready_.type.size()});
    for (const Address each : lists_) memory.request({each, each + list_.size()});
    bool whole = true;
    for (const Address each : lists_) whole &= add_tasks_in(each, tasks);
    return whole;
  }

  /// A deleted task counts until the idle task has freed it.
  std::optional<uint64_t> count() override {
    const auto value_of = [this](std::string_view name) {
      const Global* global = globals.named(name);
      return global == nullptr ? 0 : memory.get(global->address, {0, global->type.size()});
    };
    return value_of("uxCurrentNumberOfTasks") - value_of("uxDeletedTasksWaitingCleanUp");
  }

  std::optional<uint64_t> read_state(Task& task) override {
    const Address in_list = memory.get(task.id + state_item_.offset, container_);
    const Address event_list = memory.get(task.id + event_item_.offset, container_);
    const bool ready = in_list - ready_.address < ready_.type.size() || event_list == pending_ready_;
    const bool without_timeout = suspended_ != nullptr && in_list == suspended_->address;
    task.state = ready ? Task::State::ready : Task::State::blocked;
    if (!ready && event_list != 0) task.wait = wait_in(event_list, task.id);
    if (without_timeout && event_list == 0 && !awaits_notification(task.id)) task.state = Task::State::suspended;
    // The counter of run time may be too coarse to show a short run, but the tick at which a delay ends is new each
    // time.
    if (ready || without_timeout || event_list != 0) return std::nullopt;
    return memory.get(task.id + state_item_.offset, value_);
  }

 private:
  static uint64_t top_bit(Field field) { return uint64_t{1} << (8 * std::clamp<uint64_t>(field.size, 1, 8) - 1); }

  bool add_tasks_in(Address list, std::vector<Address>& tasks) {
    const Address end = list + list_end_.offset;
    Address item = memory.get(end, next_);
    if (item == 0 && memory.get(end, value_) == 0) return true;  // The first task has yet to be created.
    for (std::vector<Address> seen; item != end; item = memory.get(item, next_)) {
      const Address task = item - state_item_.offset;
      if (tasks.size() + seen.size() > 2 * kMostTasks || std::ranges::count(seen, item) != 0 || !load_task(task))
        return false;
      seen.push_back(item);
      // An item is linked in before it is told its list.
      if (memory.get(item, container_) == list) tasks.push_back(task);
    }
    return true;
  }

  /// Of a static array, or of a block of heap_4 or heap_5. 0 for any other.
  Address end_of_allocation(Address start) {
    const Global* holder = globals.covering(start);
    if (holder != nullptr && holder->name != "ucHeap") {
      const std::vector<Global> parts = holder->parts_at(start);
      const Global& array = parts[parts.size() - std::min<size_t>(parts.size(), 2)];
      const uint64_t row = array.type.is_array() ? array.type.row_size() : 0;
      const bool is_of_words = parts.back().type.size() == stack_.size;
      if (is_of_words && row != 0 && (start - array.address) % row == 0) return start + row;
    }
    if (!block_size_.exists()) return 0;
    // A block's header has a null pointer and the size, and is padded to the port's alignment.
    for (const Address header : {start - 8, start - 16}) {
      const uint64_t size = memory.get(header, block_size_) ^ top_bit(block_size_);
      if (size < top_bit(block_size_) && memory.get(header, {0, block_size_.offset}) == 0) return header + size;
    }
    return 0;
  }

  bool awaits_notification(Address task) {
    return memory.bytes(notify_state_.in(task)).value_or("").find('\1') != ByteView::npos;
  }

  std::optional<Task::Wait> wait_in(Address list, Address task) {
    if ((memory.get(task + event_item_.offset, value_) & top_bit(value_)) != 0)
      return Task::Wait{list - waiting_for_bits_.offset, WaitKind::event};
    if (!queue_) return std::nullopt;
    // The list of receivers follows that of senders, and each list's end marker has the largest value.
    memory.request({list - receivers_.offset, list - senders_.offset + queue_->size()});
    const bool receives = memory.get(list - list_.size() + list_end_.offset, value_) == 2 * top_bit(value_) - 1;
    const Address queue = list - (receives ? receivers_ : senders_).offset;
    if (!memory.bytes({queue, queue + queue_->size()})) return std::nullopt;
    if (memory.get(queue, head_) == 0)
      return Task::Wait{queue, WaitKind::lock, registered_name(queue), memory.get(queue, holder_)};
    return Task::Wait{queue, memory.get(queue, item_size_) == 0 ? WaitKind::semaphore : WaitKind::queue,
                      registered_name(queue)};
  }

  std::string registered_name(Address queue) {
    if (registry_ == nullptr) return {};
    memory.request({registry_->address, registry_->address + registry_->type.size()});
    for (const Address entry : elements_of(*registry_)) {
      if (memory.get(entry, registered_queue_) == queue) return memory.text(memory.get(entry, registered_name_));
    }
    return {};
  }

  const DebugType block_ = structure("tskTaskControlBlock");
  const Field top_of_stack_ = field(block_, {"pxTopOfStack"});
  const Field state_item_ = field(block_, {"xStateListItem", "xGenericListItem"});
  const Field event_item_ = field(block_, {"xEventListItem"});
  const Field stack_ = field(block_, {"pxStack"});
  const Field name_ = field(block_, {"pcTaskName"});
  const Field end_of_stack_ = optional_field(block_, {"pxEndOfStack"});
  const Field notify_state_ = optional_field(block_, {"ucNotifyState"});

  const DebugType list_ = structure("xLIST");
  const Field list_end_ = field(list_, {"xListEnd"});
  const DebugType item_ = structure("xLIST_ITEM");
  const Field value_ = field(item_, {"xItemValue"});
  const Field next_ = field(item_, {"pxNext"});
  const Field owner_ = field(item_, {"pvOwner"});
  const Field container_ = field(item_, {"pxContainer", "pvContainer"});

  const std::optional<DebugType> queue_ = globals.structure("QueueDefinition");
  const Field head_ = optional_field(queue_, {"pcHead"});
  const Field holder_ = optional_field(queue_, {"u.xSemaphore.xMutexHolder", "pcTail"});
  const Field senders_ = optional_field(queue_, {"xTasksWaitingToSend"});
  const Field receivers_ = optional_field(queue_, {"xTasksWaitingToReceive"});
  const Field item_size_ = optional_field(queue_, {"uxItemSize"});
  const Field waiting_for_bits_ = optional_field(globals.structure("EventGroupDef_t"), {"xTasksWaitingForBits"});
  const Global* registry_ = globals.named("xQueueRegistry");
  const Field registered_queue_ = optional_field(globals.structure("QUEUE_REGISTRY_ITEM"), {"xHandle"});
  const Field registered_name_ = optional_field(globals.structure("QUEUE_REGISTRY_ITEM"), {"pcQueueName"});
  const Field block_size_ = optional_field(globals.structure("A_BLOCK_LINK"), {"xBlockSize"});

  const std::vector<Address> running_ =
      elements_of(variable(globals.named("pxCurrentTCBs") != nullptr ? "pxCurrentTCBs" : "pxCurrentTCB"));
  const Global& ready_ = variable("pxReadyTasksLists");
  const Address pending_ready_ = variable("xPendingReadyList").address;
  const Global* suspended_ = globals.named("xSuspendedTaskList");
  std::vector<Address> lists_ = elements_of(ready_);
};

}  // namespace

std::unique_ptr<TaskSource> open_freertos(const FirmwareTarget& target) {
  return has_symbol(target, "pxReadyTasksLists") ? read_tasks_of(std::make_unique<FreeRtos>(target), target) : nullptr;
}

}  // namespace pmp
