#pragma once

#include <vector>

#include "capture/snapshot.h"

namespace pmp {

/// What an agent might capture of two threads, whose stacks move and change a little, and whose memory map grows.
std::vector<Snapshot> made_up_snapshots(uint64_t seed, size_t count);

}  // namespace pmp
