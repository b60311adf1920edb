#pragma once

#include <memory>
#include <unordered_map>

#include "capture/snapshot.h"
#include "unwind/address_space.h"

namespace pmp {

/// The address space of each process that is being sampled.
///
/// No snapshot says that a process has ended, so those that have not been sampled for a while make room for new ones.
/// There is no fixed limit: processes are sampled in turn, and each would be dropped just before its next sample.
class SpaceCache {
 public:
  /// This many are kept however long they have been idle.
  static constexpr size_t kAlwaysKept = 64;
  static constexpr uint64_t kIdleTicks = 100;

  explicit SpaceCache(ModuleCache& modules) : modules_(modules) {}

  /// Valid until the next call.
  AddressSpace& space_for(const Snapshot& snapshot);
  size_t size() const { return by_pid_.size(); }

 private:
  struct Entry {
    std::unique_ptr<AddressSpace> space;
    uint64_t last_tick = 0;
  };

  ModuleCache& modules_;
  std::unordered_map<int, Entry> by_pid_;
};

}  // namespace pmp
