// Zephyr has all its state in the variable _kernel. A thread that waits points to a wait queue, which is a member of
// the object. Only the debug information says what kind of object that is.

#include <algorithm>
#include <array>

#include "capture/firmware/rtos/kernel.h"

namespace pmp {
namespace {

class Zephyr final : public Kernel {
 public:
  explicit Zephyr(const FirmwareTarget& target) : Kernel(target) {
    const Field cpus = field(kernel_.type, {"cpus"});
    const DebugType cpu = structure("_cpu");
    const Field current = field(cpu, {"current"});
    for (uint64_t offset = 0; offset < cpus.size && running_.size() < target.cores.size(); offset += cpu.size())
      running_.push_back(kernel_.address + cpus.offset + offset + current.offset);
  }

  Layout layout() const override {
    return {"zephyr", block_, running_, name_, false, saved_sp_, '\xaa', first_.exists() ? "" : "CONFIG_THREAD_MONITOR",
            false};
  }

  /// A control block has no mark, but its saved stack pointer is in RAM.
  bool is_task(Address task) override {
    const Address sp = memory.get(task, saved_sp_);
    return memory.is_ram({sp - 1, sp}) && (memory.get(task, state_) & kDummy) == 0;
  }

  Range stack_of(Address task) override {
    constexpr uint64_t kSentinel = 0xf0f0f0f0;  // With CONFIG_STACK_SENTINEL, in the lowest word.
    const Address start = memory.get(task, stack_start_);
    return {start + (memory.get(start, {0, 4}) == kSentinel ? 4 : 0), start + memory.get(task, stack_size_)};
  }

  bool list(std::vector<Address>& tasks) override {
    const bool whole = follow_chain(memory.get(kernel_.address, first_), next_, tasks);
    std::erase_if(tasks, [this](Address task) { return (memory.get(task, state_) & kDead) != 0; });
    return whole;
  }

  std::optional<uint64_t> read_state(Task& task) override {
    const uint64_t state = memory.get(task.id, state_);
    // Before version 4.1, a thread that sleeps is suspended with a timeout.
    const bool has_timeout = memory.get(task.id, timeout_) != 0;
    task.state = (state & (kPending | kSleeping | kSuspended)) == 0 ? Task::State::ready
                 : (state & kPending) != 0 || has_timeout           ? Task::State::blocked
                                                                    : Task::State::suspended;
    if (const Address queue = memory.get(task.id, pended_on_); queue != 0) task.wait = wait_in(queue);
    return cycles_.exists() ? std::optional(memory.get(task.id, cycles_)) : std::nullopt;
  }

 private:
  enum StateBit : uint8_t { kDummy = 1, kPending = 2, kSleeping = 4, kDead = 8, kSuspended = 16 };

  Task::Wait wait_in(Address wait_queue) {
    constexpr auto kKinds = std::to_array<std::pair<std::string_view, WaitKind>>({
        {"k_mutex", WaitKind::lock},
        {"k_sem", WaitKind::semaphore},
        {"k_msgq", WaitKind::queue},
        {"k_queue", WaitKind::queue},
        {"k_pipe", WaitKind::queue},
    });
    const Global* holder = globals.covering(wait_queue);
    for (const Global& part : holder == nullptr ? std::vector<Global>() : holder->parts_at(wait_queue)) {
      const auto* const found =
          std::ranges::find_if(kKinds, [&](const auto& each) { return each.first == part.type.name(); });
      if (found == kKinds.end()) continue;
      return {part.address, found->second, part.name, memory.get(part.address, optional_field(part.type, {"owner"}))};
    }
    return {wait_queue, WaitKind::event};
  }

  const Global& kernel_ = variable("_kernel");
  const Field first_ = optional_field(kernel_.type, {"threads"});
  const DebugType block_ = structure("k_thread");
  const Field state_ = field(block_, {"base.thread_state"});
  const Field pended_on_ = field(block_, {"base.pended_on"});
  const Field timeout_ = optional_field(block_, {"base.timeout.node.next"});
  const Field cycles_ = optional_field(block_, {"base.usage.total"});
  const Field saved_sp_ = field(block_, {"callee_saved.psp", "callee_saved.sp"});
  const Field next_ = optional_field(block_, {"next_thread"});
  const Field name_ = optional_field(block_, {"name"});
  const Field stack_start_ = optional_field(block_, {"stack_info.start"});
  const Field stack_size_ = optional_field(block_, {"stack_info.size"});
  std::vector<Address> running_;
};

}  // namespace

std::unique_ptr<TaskSource> open_zephyr(const FirmwareTarget& target) {
  return has_symbol(target, "_kernel") ? read_tasks_of(std::make_unique<Zephyr>(target), target) : nullptr;
}

}  // namespace pmp
