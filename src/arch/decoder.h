#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arch/arch.h"
#include "arch/detour.h"
#include "arch/instruction.h"

// Reading a CPU's code. All in a CPU's folder but table.cpp goes into a library of its own, so that the tables link
// without Capstone.

namespace pmp {

/// Turns bytes into instructions. Not thread-safe.
class Decoder {
 public:
  virtual ~Decoder() = default;
  /// `code` runs on well beyond the instruction, so that literals and tables behind it can be read.
  /// `before` has the bytes that precede it, as many as InstructionSet::look_back says.
  virtual std::optional<Instruction> decode(ByteView before, ByteView code, uint64_t address) = 0;
  /// The instruction as assembly code, for people. Empty if pmp can't spell it.
  virtual std::string spell(ByteView /*code*/, uint64_t /*address*/) { return {}; }
};

/// The shape of the entries in a procedure linkage table.
struct PltShape {
  uint8_t alignment = 4;
  uint8_t entry_size = 0;          ///< 0 if it varies. An entry then starts after the jump that ends the one before.
  Reg got_register = kNoRegister;  ///< In which position-independent entries expect the address of the GOT.
};

/// How to read one CPU's instructions, and what compilers do with them.
struct InstructionSet {
  static constexpr size_t kBeforeFunction = 5;

  std::unique_ptr<Decoder> (*make_decoder)();
  uint8_t alignment;
  std::vector<uint8_t> call_sizes;  ///< Also those of the instruction that loads a system call's number.
  /// Adds where the bytes in `code` would call to, if they were instructions. Fast, and sometimes wrong.
  void (*find_call_targets)(ByteView code, uint64_t address, std::vector<uint64_t>& targets);
  /// Weeds out those targets by the kBeforeFunction bytes before each. Null if few are wrong.
  bool (*could_start_function)(ByteView before, uint64_t address) = nullptr;
  uint8_t look_back = 0;  ///< How many bytes before an instruction the decoder wants to see.
  bool constants_among_code = false;
  bool callee_may_pop_arguments = false;
  ByteView syscall_through_vdso;  ///< How a call starts that stands for a system call instruction.
  PltShape plt;
  /// Null if pmp can't trace on this CPU.
  std::optional<Detour> (*plan_detour)(const ReplacedInstruction& replaced) = nullptr;
};

#define PMP_DECLARE_INSTRUCTION_SET(name) const InstructionSet& instruction_set_##name();
PMP_FOR_EACH_CPU(PMP_DECLARE_INSTRUCTION_SET)
#undef PMP_DECLARE_INSTRUCTION_SET

/// `arch` has the name of one of all_archs().
const InstructionSet& instruction_set_of(const Arch& arch);

}  // namespace pmp
