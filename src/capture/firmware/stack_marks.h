#pragma once

#include <functional>
#include <vector>

#include "capture/firmware/rtos/task_source.h"
#include "run/task_stack.h"

namespace pmp {

/// Finds how much of each task's stack still has the kernel's fill. It halts the core many times, and briefly.
std::vector<TaskStack> measure_task_stacks(AllStopSession& session, TaskSource& source, const MemoryMap& map,
                                           const std::function<int(const Task&)>& tid_of);

}  // namespace pmp
