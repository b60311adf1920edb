#pragma once

#include <string>
#include <vector>

#include "capture/capture_queue.h"
#include "rsp/client/stub.h"

namespace pmp {

/// A CPU core. All cores run at the same time, each in one task at most.
struct Core {
  /// The stub's thread that stands for it. Empty if the stub serves one core, and uses its threads for tasks.
  std::string thread;
  std::string name = "core";
};

/// Waits, and needs the target to be held. There is at least one.
std::vector<Core> list_cores(Stub& stub);
/// Waits. OpenOCD 0.12 lists all Cortex-M cores of a group, but halts only the first, and gives its registers for each.
void drop_cores_that_run_on(Stub& stub, std::vector<Core>& cores, CaptureQueue& queue);

}  // namespace pmp
