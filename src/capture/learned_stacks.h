#pragma once

#include <vector>

#include "capture/snapshot.h"
#include "capture/stack_plan.h"

// What the unwinder's walks teach a target about how much stack to copy.

namespace pmp {

/// How much is read of a stack on bare metal whose end is not known yet.
constexpr uint64_t kFirstBareMetalRead = 2 << 10;

/// Takes in the stretches of stack that the walk of `snapshot` went through.
void learn_stacks(StackHints& hints, const Snapshot& snapshot, const std::vector<Range>& used,
                  StackHints::Result result);

/// The stacks that have been seen on bare metal, each from its deepest to its end.
std::vector<Range> bare_metal_stacks(const StackHints& hints);

}  // namespace pmp
