#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "arch/decoder.h"
#include "image/module.h"
#include "unwind/analysis/machine.h"

namespace pmp {

/// An address of code in a file. It has the mode bit: on ARM, bit 0 is set for Thumb.
using CodePointer = uint64_t;

/// A place on a path through the code, with what is assumed there about ARM's condition flags.
struct Position {
  CodePointer address = 0;
  uint8_t if_then = 0;                     ///< The processor's IT state.
  uint8_t assumed = Instruction::kAlways;  ///< Held throughout a run of conditional instructions.

  uint64_t key() const { return address << 4 | assumed; }
};

/// One way to go on from an instruction.
struct Move {
  enum class Kind : uint8_t {
    step,      ///< To the next instruction.
    branch,    ///< To a known address.
    call,      ///< To the next instruction, after a call.
    ret,       ///< To the machine's kBranchTarget.
    indirect,  ///< Likewise: a switch or a tail call.
  };

  Kind kind;
  Position to;
  Machine machine;
};

/// The instructions of a module, and the ways through them.
class Code {
 public:
  Code(Module& module, const Arch& arch);

  const Arch& arch() const { return arch_; }
  const InstructionSet& instruction_set() const { return set_; }
  const std::vector<Range>& ranges() const { return ranges_; }
  ByteView bytes_at(uint64_t address) const;
  bool in_plt(CodePointer address) const;
  bool starts_sized_symbol(CodePointer address) const;

  /// Null outside the code and for bytes that are no instruction. Valid until forget_instructions().
  const Instruction* at(CodePointer address);
  /// See Decoder::spell().
  std::string spell(CodePointer address) { return decoder_->spell(bytes_at(arch_.untagged(address)), address); }
  /// Keeps the cache of instructions small.
  void forget_instructions();

  /// Every way to go on from the instruction at `from`. A call that is known never to return has none.
  std::vector<Move> moves(const Position& from, const Instruction& instruction, const Machine& machine);

  /// The call that `return_address` follows, as its address.
  std::optional<CodePointer> call_before(CodePointer return_address);
  /// Where that call goes, if it says.
  std::optional<CodePointer> call_target(CodePointer call);
  /// The function that the PLT entry at `address` leads to.
  std::string_view import_at(CodePointer address);
  /// Nothing if a call to `target` never comes back; else the bytes of arguments that it pops.
  std::optional<uint16_t> returns(CodePointer target);

  /// The machine at the first system call, if at most `limit` instructions and no branch lead to one.
  std::optional<Machine> run_to_syscall(CodePointer address, int limit);

 private:
  void add_taken(const Position& next, const Instruction& instruction, Machine machine, std::vector<Move>& moves);
  std::optional<uint16_t> search_for_return(CodePointer start);
  std::string_view import_in(const Symbolic& target);

  Module& module_;
  const Arch& arch_;
  const InstructionSet& set_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<Range> ranges_;
  std::vector<Range> plts_;
  std::unordered_map<CodePointer, std::optional<Instruction>> instructions_;
  std::unordered_map<CodePointer, std::optional<uint16_t>> returns_;
  std::optional<std::map<uint64_t, std::string_view>> imports_;
  int search_depth_ = 0;
};

}  // namespace pmp
