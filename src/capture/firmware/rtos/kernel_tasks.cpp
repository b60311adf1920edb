// What is the same for all kernels whose lists pmp reads itself.

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "capture/firmware/rtos/kernel.h"
#include "capture/firmware/rtos/object_names.h"

namespace pmp {
namespace {

class KernelTasks final : public TaskSource {
 public:
  KernelTasks(std::unique_ptr<Kernel> kernel, const FirmwareTarget& target)
      : kernel_(std::move(kernel)),
        memory_(kernel_->memory),
        layout_(kernel_->layout()),
        target_(target),
        arch_(target.firmware.arch()) {
    layout_.running.resize(std::min(layout_.running.size(), target.cores.size()));
    target.queue.set(fact::kRtos, layout_.kernel);
    if (layout_.missing_option.empty()) return;
    target.queue.include(
        fact::kTasksUnseen,
        Remark(Remark::kernel_lists_no_tasks, {std::string(layout_.kernel), std::string(layout_.missing_option)}));
  }

  Cost cost() const override { return Cost::memory_reads; }
  std::optional<char> stack_fill() const override { return layout_.stack_fill; }

  void begin_halt(bool wants_all) override {
    ++halts_;
    on_cores_.clear();
    interrupted_.clear();
    if (known_.size() > 4 * kMostTasks) known_.clear();
    memory_.begin_halt(wants_all);
    for (const Address variable : layout_.running) memory_.request(word_at(variable));
  }

  const Task* running_on(size_t core, const std::optional<Registers>& registers) override {
    const Address current =
        core < layout_.running.size() ? memory_.number(word_at(layout_.running[core])).value_or(0) : 0;
    const std::optional<Address> process_sp = registers ? registers->process_sp : std::nullopt;
    // A handler has a stack of its own.
    const Address sp = !registers ? 0 : registers->exception == 0 ? registers->value[arch_.sp] : process_sp.value_or(0);
    const auto fits = [&](const Known& known) { return sp == 0 || is_on_stack(known.task, sp); };
    const auto seen = known_.find(current);
    Known* found = seen != known_.end() && fits(seen->second) ? &seen->second : describe(current);
    if (found != nullptr && !fits(*found)) {
      // A task may have a second stack, as for system calls.
      Known* owner = owner_of(sp);
      found = owner == nullptr && process_sp == sp ? found : owner;
    }
    if (found == nullptr) {
      interrupted_.push_back(current);
      return nullptr;
    }
    memory_.request(layout_.name.in(found->task.id));
    found->run_mark.reset();
    on_cores_.push_back(found);
    return &found->task;
  }

  std::vector<const Task*> all() override {
    std::vector<Address> listed;
    if (!kernel_->list(listed)) target_.queue.count(fact::kBrokenLists);
    std::vector<const Task*> tasks;
    std::vector<Task*> changed;
    for (const Address address : listed) {
      Known* known = describe(address);
      if (known == nullptr || std::ranges::count(tasks, &known->task) != 0) continue;
      tasks.push_back(&known->task);
      if (std::ranges::count(on_cores_, known) != 0) continue;
      read_state(*known);
      if (!layout_.saves_on_interrupt && std::ranges::count(interrupted_, address) != 0) {
        // What its control block has is from an earlier switch.
        known->task.saved.reset();
        known->run_mark.reset();
      } else if (!known->task.unchanged) {
        changed.push_back(&known->task);
      }
    }
    for (Task* task : changed) task->saved = saved_registers(*task);
    return tasks;
  }

  std::optional<uint64_t> count() override { return kernel_->count(); }

  /// A new task may have taken the place of a deleted one, with no sign but its name.
  void end_halt() override {
    memory_.end_halt();
    for (Known* known : on_cores_) {
      if (identity_of(known->task.id) == known->identity) continue;
      known->task.name = name_of(known->task.id);
      known->task.stack = {UINT64_MAX, 0};  // No stack pointer fits that, so the next halt describes it again.
    }
  }

 private:
  struct Known {
    Task task;
    Bytes identity;                                        ///< The bytes of its name, or of the pointer to that.
    std::optional<std::pair<uint64_t, Address>> run_mark;  ///< With the saved stack pointer.
    uint64_t marked_in = 0;
  };

  Range word_at(Address address) const { return {address, address + arch_.word_size}; }
  Bytes identity_of(Address task) { return Bytes(memory_.bytes(layout_.name.in(task)).value_or("")); }

  static bool is_on_stack(const Task& task, Address sp) {
    return sp >= task.stack.start && (task.stack.end == 0 || sp <= task.stack.end);
  }

  /// The kernel may name the next task a little before it switches stacks. In start-up code, and on a stack for
  /// interrupts, the core is in no task.
  Known* owner_of(Address sp) {
    const auto has_it = [&](const Known& known) { return known.task.stack.end != 0 && is_on_stack(known.task, sp); };
    const auto found = std::ranges::find_if(known_, [&](const auto& each) { return has_it(each.second); });
    Known* known = found == known_.end() ? nullptr : describe(found->first);
    return known != nullptr && has_it(*known) ? known : nullptr;
  }

  std::string name_of(Address task) {
    std::string name = layout_.name_is_pointer ? memory_.text(memory_.get(task, layout_.name))
                                               : std::string(cut(identity_of(task), '\0').first);
    if (name.empty()) name = names_.of(task);
    return name.empty() ? fmt::format("task {:x}", task) : name;
  }

  /// Waits. Null if no task is there.
  Known* describe(Address address) {
    if (!kernel_->load_task(address)) return nullptr;
    const auto [entry, fresh] = known_.try_emplace(address);
    Known& known = entry->second;
    Range stack = kernel_->stack_of(address);
    if (!memory_.is_ram({stack.start, std::max(stack.end, stack.start + 1)}) || stack.end <= stack.start) stack.end = 0;
    if (fresh || identity_of(address) != known.identity || stack != known.task.stack)
      known = {{address, name_of(address), "", stack}, identity_of(address)};
    return &known;
  }

  void read_state(Known& known) {
    Task& task = known.task;
    task.wait.reset();
    const auto mark = kernel_->read_state(task);
    if (task.wait && task.wait->name.empty()) task.wait->name = names_.of(task.wait->address);
    const Address sp = memory_.get(task.id, layout_.saved_sp);
    const auto before = std::exchange(known.run_mark, mark ? std::optional(std::pair(*mark, sp)) : std::nullopt);
    const bool follows = std::exchange(known.marked_in, halts_) + 1 == halts_;
    // Only a stack whose end is known is sure to have been read whole.
    task.unchanged = follows && before && before == known.run_mark && task.saved && task.stack.end != 0;
    if (task.unchanged || !is_on_stack(task, sp)) return;
    const Address most = sp + SwitchedOutTask::kMostWords * arch_.word_size;
    memory_.request({sp, task.stack.end == 0 ? most : std::min(most, task.stack.end)});
  }

  std::optional<Registers> saved_registers(const Task& task) {
    const auto decode = arch_.bare_metal.saved_registers;
    const Address sp = memory_.get(task.id, layout_.saved_sp);
    if (decode == nullptr || !is_on_stack(task, sp)) return std::nullopt;
    const auto word = [&](Address address) {
      return is_on_stack(task, address + arch_.word_size) ? memory_.number(word_at(address)) : std::nullopt;
    };
    const auto member = [&](std::string_view path) {
      const auto found = layout_.block.member(path);
      return found ? memory_.number(Field{found->offset, found->type.size()}.in(task.id)) : std::nullopt;
    };
    const auto is_code = [&](Address address) {
      const Mapping* mapping = target_.map.find(address);
      return mapping != nullptr && mapping->executable;
    };
    return decode(arch_, {layout_.kernel, sp, target_.firmware.elf_flags(), word, member, is_code});
  }

  std::unique_ptr<Kernel> kernel_;
  KernelMemory& memory_;
  Kernel::Layout layout_;
  FirmwareTarget target_;
  const Arch& arch_;
  ObjectNames names_{kernel_->globals, memory_};
  std::map<Address, Known> known_;
  std::vector<Known*> on_cores_;
  std::vector<Address> interrupted_;  ///< The tasks of the cores that are on an interrupt stack.
  uint64_t halts_ = 0;
};

}  // namespace

std::unique_ptr<TaskSource> read_tasks_of(std::unique_ptr<Kernel> kernel, const FirmwareTarget& target) {
  return std::make_unique<KernelTasks>(std::move(kernel), target);
}

}  // namespace pmp
