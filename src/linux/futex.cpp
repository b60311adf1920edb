#include "linux/futex.h"

#include <array>

#include "base/text.h"

namespace pmp {
namespace {

// The word of a robust or priority-inheriting mutex, and of all of musl's, has the holder's id and this flag.
constexpr uint32_t kHasWaiters = 0x80000000;
constexpr uint32_t kThreadIdMask = 0x3fffffff;
/// glibc's other mutexes have this value while a thread waits.
constexpr uint32_t kLockedWithWaiters = 2;
/// And the futexes of its rwlocks have this one while a writer holds them.
constexpr uint32_t kWriteLocked = 3;
/// musl's default mutex has EBUSY in place of an id.
constexpr uint32_t kNoHolderInMusl = 16;

uint32_t word_at(const Arch& arch, const LockWait& wait, size_t offset) {
  return offset + 4 <= wait.words.size() ? static_cast<uint32_t>(arch.load(ByteView(wait.words).substr(offset, 4))) : 0;
}

int as_thread_id(uint32_t word) { return word <= kThreadIdMask ? static_cast<int>(word) : 0; }

ContendedLock rwlock_in(const Arch& arch, const LockWait& wait, FutexUse use) {
  constexpr size_t kPhaseFutex = 8;
  constexpr size_t kWritersFutex = 12;
  if (wait.expected > kWriteLocked) return {wait.address, 0, true};  // musl's has no holder.
  const size_t futex = use == FutexUse::write_lock && wait.expected == kWriteLocked ? kWritersFutex : kPhaseFutex;
  const size_t writer = arch.word_size == 8 ? 24 : 28;
  return {wait.address - futex, as_thread_id(word_at(arch, wait, writer - futex)), true};
}

}  // namespace

std::optional<LockWait> LockWait::of(const Sleep& sleep, std::string_view call) {
  enum Operation : uint8_t { wait = 0, lock_pi = 6, wait_bitset = 9, lock_pi2 = 13 };
  if (call != "futex" && call != "futex_time64") return std::nullopt;
  const uint64_t operation = sleep.arguments[1] & 0x7f;
  const auto expected = static_cast<uint32_t>(sleep.arguments[2]);
  if (operation == lock_pi || operation == lock_pi2) return LockWait{sleep.arguments[0], 0, true};
  const bool is_locked = expected == kLockedWithWaiters || expected == kWriteLocked || (expected & kHasWaiters) != 0;
  if ((operation != wait && operation != wait_bitset) || !is_locked) return std::nullopt;
  return LockWait{sleep.arguments[0], expected};
}

FutexUse futex_use_of(std::string_view function) {
  constexpr auto kParts = std::to_array<std::pair<std::string_view, FutexUse>>({
      {"lll_lock_wait_private", FutexUse::library_lock},
      {"pthread_mutex_", FutexUse::mutex},
      {"mtx_lock", FutexUse::mutex},
      {"rdlock", FutexUse::read_lock},
      {"wrlock", FutexUse::write_lock},
      {"pthread_cond", FutexUse::event},
      {"condvar_", FutexUse::event},
      {"sem_wait", FutexUse::event},
      {"sem_timedwait", FutexUse::event},
      {"pthread_barrier_wait", FutexUse::event},
      {"pthread_join", FutexUse::event},
  });
  for (const auto& [part, use] : kParts) {
    if (contains(function, part)) return use;
  }
  return FutexUse::unknown;
}

std::optional<ContendedLock> lock_in(const Arch& arch, const LockWait& wait, FutexUse use) {
  if (use == FutexUse::read_lock || use == FutexUse::write_lock) return rwlock_in(arch, wait, use);
  if (use == FutexUse::library_lock) return ContendedLock{wait.address, 0, true};
  const bool certain = use == FutexUse::mutex || wait.inherits_priority;
  const uint32_t state = word_at(arch, wait, 0);
  if (wait.inherits_priority || (wait.expected & kHasWaiters) != 0) {
    const uint32_t holder = state & kThreadIdMask;
    if (!certain && use == FutexUse::event) return std::nullopt;
    return ContendedLock{wait.address, holder == kNoHolderInMusl ? 0 : as_thread_id(holder), certain};
  }
  // A condition variable locks its mutex again when it wakes, and in a stripped library that has no name. So all that
  // is laid out as a held mutex of glibc counts: its state, its depth of recursion, its holder and its users.
  constexpr uint32_t kDeepestRecursion = 1000;
  const bool is_held = wait.expected == kLockedWithWaiters && (state == 1 || state == kLockedWithWaiters) &&
                       word_at(arch, wait, 4) < kDeepestRecursion &&
                       word_at(arch, wait, arch.word_size == 8 ? 12 : 16) != 0;
  if (!certain && !is_held) return std::nullopt;
  return ContendedLock{wait.address, is_held ? as_thread_id(word_at(arch, wait, 8)) : 0, certain};
}

}  // namespace pmp
