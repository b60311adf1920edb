#pragma once

#include <optional>
#include <vector>

#include "memory/stack_memory.h"

// Go runs its garbage collector, its scheduler and C code on a thread's own stack, the system stack. The callers of
// such code are on the stack of a goroutine, which only the runtime's structures lead to.

namespace pmp {

/// What has been learned about one thread of a Go program.
struct GoThread {
  uint32_t current_offset = 0;  ///< Of the member `curg` in the runtime's `m`. It is 0 until that is known.
  Address machine = 0;          ///< The thread's `m`.
  Range system_stack;

  bool operator==(const GoThread&) const = default;
};

/// Reads those structures from the copies in a snapshot.
class GoRuntime {
 public:
  struct Goroutine {
    Range stack;
    // Where it was when the thread left it.
    Address sp = 0;
    Address pc = 0;
  };

  GoRuntime(const std::vector<MemoryCopy>& copies, size_t word_size, ByteOrder order)
      : copies_(copies), memory_(copies, word_size, order), word_(word_size) {}

  /// Fills in `machine` and `system_stack`, if they are missing. `goroutine` is the register that points to one.
  void identify(GoThread& thread, Address goroutine, Address sp);
  /// Without the program's code: the offset of a member that leads to the same goroutine as `curg` at this stop, or 0.
  uint32_t guess_current_offset(const GoThread& thread);
  /// The goroutine that the thread works for.
  std::optional<Goroutine> current(const GoThread& thread);
  /// What to copy next of a stopped thread, so that its stack can be followed to its goroutine's. Nothing at the end.
  std::optional<Range> next_copy(GoThread thread, Address goroutine, Address sp);
  /// The first range that a call has needed and not found in the copies.
  const std::optional<Range>& missing() const { return missing_; }

 private:
  struct Header {
    Goroutine goroutine;
    Address machine = 0;
  };

  /// False if it has not been copied, which is then noted.
  bool need(Range range);
  std::optional<Header> header_at(Address goroutine);
  Address word_at(Address address) const { return memory_.word(address).value_or(0); }

  const std::vector<MemoryCopy>& copies_;
  StackMemory memory_;
  size_t word_;
  std::optional<Range> missing_;
};

}  // namespace pmp
