#include "sampler/space_cache.h"

namespace pmp {

AddressSpace& SpaceCache::space_for(const Snapshot& snapshot) {
  const uint64_t tick = snapshot.tick.index;
  if (by_pid_.size() >= kAlwaysKept && !by_pid_.contains(snapshot.pid))
    std::erase_if(by_pid_, [&](const auto& each) { return each.second.last_tick + kIdleTicks < tick; });
  auto& [space, last_tick] = by_pid_[snapshot.pid];
  last_tick = tick;
  if (!space || &space->arch() != snapshot.arch || !space->adopt(snapshot.map))
    space = std::make_unique<AddressSpace>(*snapshot.arch, modules_, snapshot.map);
  return *space;
}

}  // namespace pmp
