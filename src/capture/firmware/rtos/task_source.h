#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/capture_queue.h"
#include "capture/firmware/cores.h"
#include "image/firmware.h"
#include "rsp/client/all_stop_session.h"

namespace pmp {

/// The most tasks that pmp takes from a kernel's lists.
constexpr size_t kMostTasks = 256;

/// A task of an RTOS. One that has the id of an earlier task, but another name, is another task.
struct Task {
  enum class State : uint8_t { blocked, ready, suspended };
  /// What it is blocked on.
  struct Wait {
    Address address = 0;
    WaitKind kind = WaitKind::lock;
    std::string name;
    uint64_t holder = 0;  ///< A task's id.
  };

  uint64_t id = 0;
  std::string name;
  /// The stub's thread that has its registers. Empty if the source reads them itself.
  std::string thread;
  /// Either end is 0 if it is not known.
  Range stack;

  // TaskSource::all() gives these, for a task that is not running.
  State state = State::blocked;
  std::optional<Registers> saved;
  /// It has not run since the halt before, so its stack need not be read again.
  bool unchanged = false;
  std::optional<Wait> wait;
};

/// Says which tasks the firmware has. It is asked while the target is halted, and may read from it.
///
/// The tasks belong to the source, and must stay valid until the next halt. The sampler looks at their names again
/// after the resume, so a source may just queue the request that checks a name, which keeps the halt short.
class TaskSource {
 public:
  /// What running_on() costs.
  enum class Cost : uint8_t {
    nothing,       ///< The halt and the resume can go in one write.
    stop_report,   ///< It needs the report of the halt.
    memory_reads,  ///< It needs the core's registers, and the replies to what begin_halt() has queued.
  };

  virtual ~TaskSource() = default;

  virtual Cost cost() const = 0;
  /// Called first in each halt. It may queue requests, and does not wait.
  virtual void begin_halt(bool /*wants_all*/) {}
  /// Null if the core is in no task. Its samples are then those of a thread with the core's name.
  virtual const Task* running_on(size_t core, const std::optional<Registers>& registers) = 0;
  /// The running tasks and those that wait.
  virtual std::vector<const Task*> all() = 0;
  /// How many all() should give, if it can miss a task that the kernel is moving from one list to another.
  virtual std::optional<uint64_t> count() { return std::nullopt; }
  /// Called after the resume, when all replies have come.
  virtual void end_halt() {}
  /// The byte that the kernel fills new stacks with.
  virtual std::optional<char> stack_fill() const { return std::nullopt; }
};

/// What a source works with. All of it outlives the source.
struct FirmwareTarget {
  AllStopSession& session;
  Firmware& firmware;
  const MemoryMap& map;
  const std::vector<Core>& cores;
  CaptureQueue& queue;
};

/// Gives null if this kind of source does not fit the target, which is halted.
using OpenTaskSource = std::unique_ptr<TaskSource> (*)(const FirmwareTarget& target);

/// The kind of source that --rtos names, or the first that fits. Never null.
std::unique_ptr<TaskSource> open_task_source(const FirmwareTarget& target);
/// The values of --rtos.
std::vector<std::string> task_source_names();

// The kinds, one in each file of this folder.
std::unique_ptr<TaskSource> open_freertos(const FirmwareTarget& target);
std::unique_ptr<TaskSource> open_zephyr(const FirmwareTarget& target);
std::unique_ptr<TaskSource> open_threadx(const FirmwareTarget& target);
std::unique_ptr<TaskSource> open_server_threads(const FirmwareTarget& target);
std::unique_ptr<TaskSource> open_no_tasks(const FirmwareTarget& target);

}  // namespace pmp
