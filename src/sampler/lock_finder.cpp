#include "sampler/lock_finder.h"

#include <algorithm>

namespace pmp {

FutexUse LockFinder::use_in(Id stack) const {
  constexpr int kDeepestInLibrary = 5;
  const Catalog& catalog = builder_.catalog();
  const Id library = catalog.leaf_of(stack).module;
  for (int depth = 0; stack != 0 && depth < kDeepestInLibrary; ++depth, stack = catalog.nodes[stack].parent) {
    const Catalog::Location& location = catalog.leaf_of(stack);
    if (location.module != library && catalog.modules[library].path != kVdsoPath) break;
    for (const Catalog::Frame& frame : location.frames) {
      if (const FutexUse use = futex_use_of(catalog.functions[frame.function].name); use != FutexUse::unknown)
        return use;
    }
  }
  return FutexUse::unknown;
}

const std::string& LockFinder::name_at(AddressSpace& space, Address address) {
  // A module's variables follow its code.
  const Mapping* code = nullptr;
  for (const Mapping& mapping : space.map().mappings) {
    if (mapping.range.start <= address && mapping.executable && mapping.file) code = &mapping;
  }
  ModuleRules* rules = code == nullptr ? nullptr : space.site(code->range.start, false).module;
  if (rules == nullptr) return names_[{}];
  Module& module = rules->module();
  const uint64_t in_file = address - module.bias(*code);
  const auto has_it = [&](const Segment& segment) { return in_file - segment.address < segment.memory_size; };
  if (std::ranges::none_of(module.head().segments, has_it)) return names_[{}];
  const auto [entry, fresh] = names_.try_emplace({&module, in_file});
  if (fresh) entry->second = variables_.try_emplace(&module, module).first->second.name_at({in_file});
  return entry->second;
}

void LockFinder::find(const Snapshot& snapshot, AddressSpace& space, Sample& sample) {
  waiters_.erase(snapshot.tid);
  if (!snapshot.lock) return;
  Waiter waiter{snapshot.arch, use_in(sample.stack), snapshot.lock->address};
  const auto lock = lock_in(*waiter.arch, *snapshot.lock, waiter.use);
  if (!lock) return;
  waiter.name = name_at(space, lock->address);
  waiters_[snapshot.tid] = std::move(waiter);
  find_again(snapshot, sample);
}

void LockFinder::find_again(const Snapshot& snapshot, Sample& sample) {
  const auto known = waiters_.find(snapshot.tid);
  if (known == waiters_.end() || !snapshot.lock || snapshot.lock->address != known->second.futex) return;
  const Waiter& waiter = known->second;
  const auto lock = lock_in(*waiter.arch, *snapshot.lock, waiter.use);
  if (!lock || (!lock->certain && (lock->holder == snapshot.tid || !threads_.contains(lock->holder)))) return;
  sample.lock = builder_.lock({snapshot.pid, lock->address, waiter.name});
  sample.holder = lock->holder;
}

}  // namespace pmp
