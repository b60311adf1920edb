#pragma once

#include <initializer_list>

#include "base/error.h"
#include "capture/firmware/rtos/kernel_memory.h"
#include "capture/firmware/rtos/task_source.h"
#include "image/globals.h"

namespace pmp {

/// The debug information lacks what the message names.
struct Undescribed : Error {
  using Error::Error;
};

/// What is particular to one RTOS. A task is the address of its control block. The data may be in the middle of an
/// update, or corrupt.
class Kernel {
 public:
  struct Layout {
    std::string_view kernel;       ///< As --rtos names it.
    DebugType block;               ///< A task's control block.
    std::vector<Address> running;  ///< For each core, the variable that points to its task.
    Field name;
    bool name_is_pointer = false;
    Field saved_sp;
    char stack_fill = 0;
    /// The option without which it has no list of tasks, if this build lacks that.
    std::string_view missing_option;
    /// An interrupt saves the running task's registers in the same way as a switch of tasks does.
    bool saves_on_interrupt = true;
  };

  explicit Kernel(const FirmwareTarget& target)
      : globals(target.firmware.elf().dwarf()), memory(target.session.stub(), target.firmware, target.map) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual Layout layout() const = 0;
  /// Whether a living task has its control block there.
  virtual bool is_task(Address task) = 0;
  virtual Range stack_of(Address task) = 0;
  /// Adds all tasks. False if a list could not be followed to its end.
  virtual bool list(std::vector<Address>& tasks) = 0;
  /// The kernel's own count of its tasks, if a task can be in no list for a moment.
  virtual std::optional<uint64_t> count() { return std::nullopt; }
  /// Sets its state, and what it waits for. Gives a number that changes whenever the task runs, if there is one.
  virtual std::optional<uint64_t> read_state(Task& task) = 0;

  /// Reads a control block in one request, and then asks is_task().
  bool load_task(Address task);

  const Globals globals;
  KernelMemory memory;

 protected:
  // These throw Undescribed.
  const Global& variable(std::string_view name) const;
  DebugType structure(std::string_view name) const;
  /// The first of `paths` that the type has, as versions differ.
  static Field field(const DebugType& type, std::initializer_list<std::string_view> paths);

  static Field optional_field(const std::optional<DebugType>& type, std::initializer_list<std::string_view> paths);
  /// Of an array, or else the one address of the variable.
  static std::vector<Address> elements_of(const Global& variable);
  /// Adds the tasks of a list that is linked through their control blocks, and that ends at null or where it began.
  bool follow_chain(Address first, Field next, std::vector<Address>& tasks);
};

/// Whether the firmware has a variable of this name. It is much quicker than a look at the debug information.
bool has_symbol(const FirmwareTarget& target, std::string_view name);

std::unique_ptr<TaskSource> read_tasks_of(std::unique_ptr<Kernel> kernel, const FirmwareTarget& target);

}  // namespace pmp
