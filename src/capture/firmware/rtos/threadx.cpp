// ThreadX links all threads in a ring. A thread that waits points to its object, and its state says what kind that is.

#include <array>

#include "capture/firmware/rtos/kernel.h"

namespace pmp {
namespace {

class ThreadX final : public Kernel {
 public:
  using Kernel::Kernel;

  Layout layout() const override { return {"threadx", block_, running_, name_, true, stack_pointer_, '\xef'}; }

  bool is_task(Address task) override {
    constexpr uint64_t kThreadId = 0x54485244;  // "THRD"
    return memory.get(task, id_) == kThreadId;
  }

  Range stack_of(Address task) override { return {memory.get(task, stack_start_), memory.get(task, stack_end_) + 1}; }

  bool list(std::vector<Address>& tasks) override {
    const bool whole = follow_chain(memory.get(first_.address, {0, first_.type.size()}), next_, tasks);
    std::erase_if(tasks, [this](Address task) {
      return memory.get(task, state_) == kCompleted || memory.get(task, state_) == kTerminated;
    });
    return whole;
  }

  std::optional<uint64_t> read_state(Task& task) override {
    const uint64_t state = memory.get(task.id, state_);
    task.state = state == kReady       ? Task::State::ready
                 : state == kSuspended ? Task::State::suspended
                                       : Task::State::blocked;
    const Address object = memory.get(task.id, object_);
    for (const auto& [waiting_state, kind, name] : objects_) {
      if (state != waiting_state || object == 0) continue;
      task.wait = {object, kind, memory.text(memory.get(object, name)),
                   kind == WaitKind::lock ? memory.get(object, owner_) : 0};
    }
    return memory.get(task.id, run_count_);
  }

 private:
  enum State : uint8_t {
    kReady,
    kCompleted,
    kTerminated,
    kSuspended,
    kOnQueue = 5,
    kOnSemaphore,
    kOnEventFlags,
    kOnMutex = 13
  };
  struct ObjectKind {
    State state;
    WaitKind kind;
    Field name;
  };

  const DebugType block_ = structure("TX_THREAD_STRUCT");
  const Field id_ = field(block_, {"tx_thread_id"});
  const Field run_count_ = field(block_, {"tx_thread_run_count"});
  const Field stack_pointer_ = field(block_, {"tx_thread_stack_ptr"});
  const Field stack_start_ = field(block_, {"tx_thread_stack_start"});
  const Field stack_end_ = field(block_, {"tx_thread_stack_end"});
  const Field name_ = field(block_, {"tx_thread_name"});
  const Field state_ = field(block_, {"tx_thread_state"});
  const Field object_ = field(block_, {"tx_thread_suspend_control_block"});
  const Field next_ = field(block_, {"tx_thread_created_next"});
  const Field owner_ = optional_field(globals.structure("TX_MUTEX_STRUCT"), {"tx_mutex_owner"});
  const std::array<ObjectKind, 4> objects_{{
      {kOnMutex, WaitKind::lock, optional_field(globals.structure("TX_MUTEX_STRUCT"), {"tx_mutex_name"})},
      {kOnQueue, WaitKind::queue, optional_field(globals.structure("TX_QUEUE_STRUCT"), {"tx_queue_name"})},
      {kOnSemaphore, WaitKind::semaphore,
       optional_field(globals.structure("TX_SEMAPHORE_STRUCT"), {"tx_semaphore_name"})},
      {kOnEventFlags, WaitKind::event,
       optional_field(globals.structure("TX_EVENT_FLAGS_GROUP_STRUCT"), {"tx_event_flags_group_name"})},
  }};
  const std::vector<Address> running_ = elements_of(variable("_tx_thread_current_ptr"));
  const Global& first_ = variable("_tx_thread_created_ptr");
};

}  // namespace

std::unique_ptr<TaskSource> open_threadx(const FirmwareTarget& target) {
  return has_symbol(target, "_tx_thread_created_ptr") ? read_tasks_of(std::make_unique<ThreadX>(target), target)
                                                      : nullptr;
}

}  // namespace pmp
