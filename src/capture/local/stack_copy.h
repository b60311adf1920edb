#pragma once

#include <functional>
#include <vector>

#include "capture/stack_plan.h"

namespace pmp {

/// Gives as much of a range as can be read.
using MemoryReader = std::function<Bytes(Range)>;

/// Copies what unwinding needs of a stopped thread. It is for a thread on this machine, as it may read many times.
std::vector<MemoryCopy> copy_stacks(const StackPlan& plan, const Arch& arch, const Registers& registers,
                                    const MemoryReader& read);

}  // namespace pmp
