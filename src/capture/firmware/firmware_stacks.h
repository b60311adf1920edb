#pragma once

#include "capture/snapshot.h"
#include "capture/stack_plan.h"
#include "image/firmware.h"

// How much of a firmware's stacks to read. No kernel says where they end, so that is learned from the walks.

namespace pmp {

/// Takes in the stretches of stack that the walk of `snapshot` went through.
void learn_firmware_stacks(StackHints& hints, const Snapshot& snapshot, const std::vector<Range>& used,
                           StackHints::Result result);

/// The stacks that have been seen, each from its deepest to its end.
std::vector<Range> known_firmware_stacks(const StackHints& hints);

/// What to read of the stack at `sp`. It is all in RAM, and empty if `sp` is not.
Range firmware_stack_at(Address sp, const Firmware& firmware, const MemoryMap& map, const std::vector<Range>& known);

}  // namespace pmp
