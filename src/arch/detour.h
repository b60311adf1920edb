#pragma once

#include <functional>
#include <optional>

#include "arch/arch.h"
#include "arch/instruction.h"

namespace pmp {

/// How a thread gets past the instruction that a breakpoint has replaced, while the breakpoint stays in place for all
/// other threads. Either `emulate` or `copy` is set.
struct Detour {
  uint8_t size = 0;
  /// Does to the registers what the instruction would.
  std::function<void(Registers&)> emulate;
  /// Code that does the same when it is at `place`, and then goes on behind the original. Empty if it can't from there.
  std::function<Bytes(Address place)> copy;

  // Where the copy may go.
  uint8_t alignment = 4;
  bool fits_in_padding = false;  ///< The gaps between functions are long enough to be worth a search.
  bool same_module_only = false;
  /// If set, it says from the text of /proc/PID/status whether the copy would fail in that process.
  bool (*is_ruled_out)(std::string_view status) = nullptr;
};

/// `code` begins with the instruction at `pointer`, a run-time address with the mode bit. Nothing for an instruction
/// that can't be moved. Compilers put next to none of those at a function's start or behind a call.
std::optional<Detour> plan_detour(const Arch& arch, ByteView code, Address pointer);

/// Empty for a CPU on which pmp can't trace.
inline ByteView breakpoint_instruction(const Arch& arch, bool thumb) {
  return thumb ? arch.breakpoint.thumb_instruction : arch.breakpoint.instruction;
}

/// What a CPU plans a detour from, with the kinds of detour that are the same for all CPUs.
struct ReplacedInstruction {
  const Arch& arch;
  Instruction instruction;
  ByteView code;  ///< From the instruction on.
  Address pointer;

  ByteView bytes() const { return code.substr(0, instruction.size); }
  Address next() const { return pointer + instruction.size; }

  Detour copied(std::function<Bytes(Address)> copy) const { return {instruction.size, nullptr, std::move(copy)}; }
  /// For a branch, a call that links in a register, or arithmetic on the pc, whose effects say all that they do.
  std::optional<Detour> emulated() const;
  /// For a branch that is taken if one of the bits of `mask` is set in `reg`, or else if none is.
  Detour branch_on_bits(Reg reg, uint64_t mask, bool if_set) const;
};

constexpr bool fits_in_bits(int64_t value, unsigned bits) {
  return sign_extend(static_cast<uint64_t>(value), bits) == value;
}

}  // namespace pmp
