#pragma once

#include <optional>
#include <string_view>

#include "arch/arch.h"
#include "base/address.h"
#include "linux/proc_text.h"

// How the C libraries' locks sleep in the kernel, and where they note their holders.

namespace pmp {

/// A sleep in futex() that may be the wait for a lock. Only the thread's stack can tell for sure.
struct LockWait {
  static constexpr size_t kBytes = 24;

  Address address = 0;
  uint32_t expected = 0;  ///< The value that the thread saw there.
  bool inherits_priority = false;
  /// The memory from `address` on, at the tick. Empty if it could not be read.
  Bytes words;

  Range range() const { return {address, address + kBytes}; }
  /// Nothing for the sleeps that no lock makes, as most of those of condition variables.
  static std::optional<LockWait> of(const Sleep& sleep, std::string_view call);
};

/// What a thread is doing that sleeps in futex(), by the library functions on its stack.
enum class FutexUse : uint8_t {
  unknown,
  mutex,
  read_lock,
  write_lock,
  library_lock,  ///< One of the C library's own, as in malloc.
  event,         ///< A condition variable, a semaphore, a barrier or a join.
};
FutexUse futex_use_of(std::string_view function);

struct ContendedLock {
  Address address = 0;
  int holder = 0;  ///< A thread's id, or 0 if the lock does not say.
  /// Otherwise it only looks like a lock, and is one if `holder` is a real thread.
  bool certain = false;
};
std::optional<ContendedLock> lock_in(const Arch& arch, const LockWait& wait, FutexUse use);

}  // namespace pmp
