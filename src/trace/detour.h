#pragma once

#include <functional>
#include <optional>

#include "arch/arch.h"

namespace pmp {

/// How a thread gets past the instruction that a breakpoint has replaced, while the breakpoint stays in place for all
/// other threads. One of the two ways is set.
struct Detour {
  uint8_t size = 0;
  /// Does to the registers what the instruction would.
  std::function<void(Registers&)> emulate;
  /// Code that does the same when it is at `place`, and then goes on behind the original. Empty if it can't from
  /// there. Where the CPU has alignment, `place` is a multiple of 4.
  std::function<Bytes(Address place)> copy;
};

/// `code` begins with the instruction at `pointer`, a run-time address with the Thumb bit. Nothing for an instruction
/// that can't be moved. Compilers put next to none of those at a function's start or behind a call.
std::optional<Detour> plan_detour(const Arch& arch, ByteView code, Address pointer);

/// The instruction that Linux takes for a breakpoint. Empty for a CPU on which pmp can't trace.
ByteView breakpoint_instruction(const Arch& arch, bool thumb);

}  // namespace pmp
