#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/firmware/cores.h"
#include "image/firmware.h"
#include "rsp/client/all_stop_session.h"

namespace pmp {

/// A task of an RTOS. One that has the id of an earlier task, but another name, is another task.
struct Task {
  uint64_t id = 0;
  std::string name;
  /// While it waits, its registers are `saved`. Without those, they are read from this thread of the stub's.
  std::string thread;
  std::optional<Registers> saved;
};

/// Says which tasks the firmware has. It is asked while the target is halted, and may read from it.
///
/// The tasks belong to the source, and must stay valid until the next halt. The sampler looks at their names again
/// after the resume, so a source may just queue the request that checks a name, which keeps the halt short.
class TaskSource {
 public:
  virtual ~TaskSource() = default;

  /// Called first in each halt. Null if the core is in no task. Its samples are then those of a thread with the core's
  /// name.
  virtual const Task* running_on(const Core& core) = 0;
  /// The running tasks and those that wait.
  virtual std::vector<const Task*> all() = 0;
  /// False if running_on() never waits for the stub, so that the halt and the resume can go in one write.
  virtual bool waits_for_stub() const { return true; }
};

/// What a source works with. All of it outlives the source.
struct FirmwareTarget {
  AllStopSession& session;
  Firmware& firmware;
  const std::vector<Core>& cores;
};

/// Gives null if this kind of source does not fit the target, which is halted.
using OpenTaskSource = std::unique_ptr<TaskSource> (*)(const FirmwareTarget& target);

/// The first kind of source that fits. Never null.
std::unique_ptr<TaskSource> open_task_source(const FirmwareTarget& target);

// The kinds, one in each file of this folder.
std::unique_ptr<TaskSource> open_server_threads(const FirmwareTarget& target);
std::unique_ptr<TaskSource> open_no_tasks(const FirmwareTarget& target);

}  // namespace pmp
