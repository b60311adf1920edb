#pragma once

#include <vector>

#include "memory/go_runtime.h"
#include "memory/stack_memory.h"
#include "run/kinds.h"
#include "run/limits.h"
#include "unwind/address_space.h"

namespace pmp {

/// The result of unwinding one snapshot.
struct Walk {
  struct Frame {
    Site* site;
    bool scanned;  ///< Found by searching the stack, not by a rule.
  };

  std::vector<Frame> frames;  ///< Innermost first.
  StackEnd end = StackEnd::no_rule;
  /// The rules were not enough without more registers, though a scan may have got further.
  bool lacked_registers = false;
  /// The outermost frame is the entry of a trap, at the top of a separate interrupt stack.
  bool on_interrupt_stack = false;
  /// The stretches of stack that the frames took up: one, and another for each switch of stacks by a signal or
  /// an exception.
  std::vector<Range> used;
  /// Both given and learned: the caller keeps it from one walk of a thread to the next.
  GoThread go;
};

/// Unwinds into `walk`, whose memory is reused. It does no I/O with the target.
void unwind(AddressSpace& space, const Registers& registers, const std::vector<MemoryCopy>& copies, Walk& walk);

}  // namespace pmp
