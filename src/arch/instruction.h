#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "arch/registers.h"
#include "base/address.h"

namespace pmp {

/// A register that exists only while one instruction is interpreted: where an indirect branch goes.
constexpr Reg kBranchTarget = kRegisterCount;

/// One step of what an instruction does to registers and memory, as far as frames are concerned.
struct Effect {
  enum class Kind : uint8_t {
    forget,    ///< reg = something that we don't follow
    add,       ///< reg = base + amount; with no base, a constant
    add_reg,   ///< reg = base + other
    sub_reg,   ///< reg = base - other
    set_bits,  ///< the 16 bits of reg from bit `other` = amount
    load,      ///< reg = the word at base + amount
    store,     ///< the word at base + amount = reg; with no reg, something that we don't follow
  };

  Kind kind = Kind::forget;
  Reg reg = kNoRegister;
  Reg base = kNoRegister;
  Reg other = kNoRegister;
  int64_t amount = 0;
};

/// A machine instruction in terms that are the same for every CPU. Addresses are file addresses; on ARM those of
/// Thumb code have bit 0 set.
struct Instruction {
  enum class Flow : uint8_t {
    next,
    jump,     ///< To `target`, or else to kBranchTarget.
    call,     ///< Likewise.
    ret,      ///< To kBranchTarget.
    table,    ///< To one of `cases`.
    syscall,  ///< Goes on with the next instruction.
    trap,     ///< Never goes on.
  };

  /// ARM's condition codes come in pairs that differ in bit 0. Other CPUs branch on kSomeCondition.
  static constexpr uint8_t kAlways = 14;
  static constexpr uint8_t kSomeCondition = 15;

  uint8_t size = 0;
  Flow flow = Flow::next;
  uint8_t condition = kAlways;
  uint8_t if_then = 0;                    ///< The operand of a Thumb IT instruction.
  bool has_effects_if_not_taken = false;  ///< A branch that includes its delay slot.
  bool padding = false;
  bool waits = false;      ///< For an interrupt or an event.
  bool ends_trap = false;  ///< A return to code that was interrupted.
  uint16_t pops = 0;       ///< Argument bytes that an x86 return removes.
  std::optional<uint64_t> target;
  std::vector<uint64_t> cases;
  Range data;  ///< A literal or a table among the code that this instruction reads.
  std::vector<Effect> effects;

  void forget(Reg reg) {
    if (reg != kNoRegister) effects.push_back({Effect::Kind::forget, reg});
  }
  void add(Reg reg, Reg base, int64_t amount) {
    effects.push_back({Effect::Kind::add, reg, base, kNoRegister, amount});
  }
  void constant(Reg reg, uint64_t value) { add(reg, kNoRegister, static_cast<int64_t>(value)); }
  void combine(bool subtract, Reg reg, Reg base, Reg other) {
    effects.push_back({subtract ? Effect::Kind::sub_reg : Effect::Kind::add_reg, reg, base, other});
  }
  void set_bits(Reg reg, uint8_t shift, int64_t value) {
    effects.push_back({Effect::Kind::set_bits, reg, reg, shift, value});
  }
  void load(Reg reg, Reg base, int64_t offset) {
    effects.push_back({Effect::Kind::load, reg, base, kNoRegister, offset});
  }
  void store(Reg reg, Reg base, int64_t offset) {
    effects.push_back({Effect::Kind::store, reg, base, kNoRegister, offset});
  }
};

}  // namespace pmp
