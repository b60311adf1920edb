#pragma once

#include <map>
#include <optional>
#include <set>

#include "capture/snapshot.h"
#include "profile/profile.h"
#include "symbols/variables.h"
#include "unwind/address_space.h"

namespace pmp {

/// Tells a thread that waits for a lock from one that waits for work, and names the lock.
class LockFinder {
 public:
  explicit LockFinder(CatalogBuilder& builder) : builder_(builder) {}

  void note_thread(int tid) { threads_.insert(tid); }
  /// For a blocked thread whose stack has just been unwound in `space`.
  void find(const Snapshot& snapshot, AddressSpace& space, Sample& sample);
  /// For one that sleeps on, whose lock may have changed hands.
  void find_again(const Snapshot& snapshot, Sample& sample);

 private:
  /// What a thread's last stack showed.
  struct Waiter {
    const Arch* arch = nullptr;
    FutexUse use = FutexUse::unknown;
    Address futex = 0;
    std::string name;
  };

  FutexUse use_in(Id stack) const;
  const std::string& name_at(AddressSpace& space, Address address);

  CatalogBuilder& builder_;
  std::set<int> threads_;
  std::map<int, Waiter> waiters_;
  std::map<Module*, Variables> variables_;
  std::map<std::pair<Module*, uint64_t>, std::string> names_;
};

}  // namespace pmp
