#include "capture/gdbserver/lock_reader.h"

#include <algorithm>
#include <utility>

namespace pmp {

void LockReader::note(const LockWait& wait) {
  constexpr size_t kMostLocks = 32;
  locks_[wait.address].needed_at = now();
  if (locks_.size() > kMostLocks)
    locks_.erase(std::ranges::min_element(locks_, {}, [](const auto& lock) { return lock.second.needed_at; }));
}

void LockReader::read_all(int tid) {
  constexpr Nanos kForgetAfter = 10 * kSecond;
  const Nanos oldest = now() - kForgetAfter;
  std::erase_if(locks_, [&](const auto& lock) { return lock.second.needed_at < oldest; });
  read(tid, false);
}

bool LockReader::read_new(int tid) { return read(tid, true); }

bool LockReader::read(int tid, bool only_new) {
  bool any = false;
  for (auto& [address, lock] : locks_) {
    if (std::exchange(lock.requested, true) && only_new) continue;
    if (!std::exchange(any, true)) session_.select(tid);
    session_.read_memory(LockWait{address}.range(), [this](MemoryCopy copy) {
      if (const auto known = locks_.find(copy.start); known != locks_.end())
        known->second.words = std::move(copy.bytes);
    });
  }
  return any;
}

void LockReader::fill(LockWait& wait) const {
  if (const auto known = locks_.find(wait.address); known != locks_.end()) wait.words = known->second.words;
}

}  // namespace pmp
