#pragma once

#include <vector>

#include "image/firmware.h"

// How much of a firmware's stacks to read. No kernel says where they end, so that is learned from the walks.

namespace pmp {

/// What to read of the stack at `sp`. It is all in RAM, and empty if `sp` is not.
Range firmware_stack_at(Address sp, const Firmware& firmware, const MemoryMap& map, const std::vector<Range>& known);

/// What to read before the stack pointer is known: each stack, from a little below the deepest that it has been.
std::vector<Range> guess_firmware_stacks(const MemoryMap& map, const std::vector<Range>& known);

}  // namespace pmp
