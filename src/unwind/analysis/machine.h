#pragma once

#include <optional>
#include <vector>

#include "arch/arch.h"
#include "arch/instruction.h"

namespace pmp {

/// A value in terms of the registers and the memory at the point where an analysis began.
struct Symbolic {
  enum class Kind : uint8_t {
    unknown,
    stale,     ///< The link register after a call. Code that saves or uses it is another function's.
    constant,  ///< amount
    relative,  ///< base + amount
    loaded,    ///< (the word at base + offset) + amount; with no base, offset is an address in the file
  };

  Kind kind = Kind::unknown;
  Reg base = kNoRegister;
  int32_t offset = 0;
  int64_t amount = 0;

  static Symbolic initial(Reg reg) { return {Kind::relative, reg}; }
  bool is_relative_to(Reg reg) const { return kind == Kind::relative && base == reg; }
  bool operator==(const Symbolic&) const = default;
};

/// Executes instructions on symbolic values, along one path.
class Machine {
 public:
  struct Slot {
    Symbolic address;
    Symbolic content;
  };

  explicit Machine(const Arch& arch);

  /// `reg` is one of the CPU's general registers, or kBranchTarget.
  const Symbolic& operator[](Reg reg) const { return reg == kBranchTarget ? branch_target_ : registers_[reg]; }
  const Symbolic& sp() const { return registers_[arch_->sp]; }
  const std::vector<Slot>& slots() const { return slots_; }

  /// Applies the instruction's effects, but not its flow.
  void execute(const Instruction& instruction);
  /// What a call that has returned leaves behind.
  void return_from_call(uint16_t popped);
  void set(Reg reg, const Symbolic& value);
  /// Where the function would return to if it ended here with a tail call.
  Symbolic pending_return_address() const;

  /// Grows whenever something changes that a frame's rule could depend on.
  uint32_t revision() const { return revision_; }
  /// The path has saved a stale link register, so it has run into the start of another function.
  bool strayed() const { return strayed_; }

 private:
  Symbolic plus(Symbolic value, int64_t amount) const;
  Symbolic address_of(const Effect& effect) const;
  Symbolic load(const Symbolic& address) const;
  void store(const Symbolic& address, const Symbolic& content);
  Symbolic result_of(const Effect& effect) const;

  const Arch* arch_;
  std::vector<Symbolic> registers_;
  Symbolic branch_target_;
  std::vector<Slot> slots_;
  uint32_t revision_ = 0;
  bool strayed_ = false;
};

}  // namespace pmp
