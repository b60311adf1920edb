#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "unwind/analysis/code.h"
#include "unwind/rule.h"

namespace pmp {

/// The frame at every instruction that can be reached from what may be a function's start.
class Trace {
 public:
  /// Says whether another function is known to start at an address.
  using IsStart = std::function<bool(CodePointer)>;

  /// A jump beyond `limit`, or to before `start`, is a tail call if it leaves no frame behind.
  Trace(Code& code, CodePointer start, uint64_t limit, const IsStart& is_start);

  CodePointer start() const { return start_; }
  /// Some path takes more from the stack than it put there: `start` is in the middle of a function.
  bool contradicted() const { return contradicted_; }
  /// Some path saves the return address, or returns with the stack as it found it.
  bool confirmed() const { return confirmed_; }
  /// Some path ends in a jump whose targets are not known, so parts of the function may not have been reached.
  bool has_blind_jump() const { return blind_jump_; }

  /// Some path ends in a return from a trap, so the caller is code that was interrupted.
  bool handles_trap() const { return handles_trap_; }

  /// On some path, the stack pointer moves by more than the code shows.
  bool has_variable_frame() const { return variable_frame_; }

  /// It takes room on the stack before it calls or dispatches.
  bool has_frame() const { return body_ && frames_[*body_].sp != 0; }

  /// The instruction that covers `address`, as its start with the mode bit.
  std::optional<CodePointer> instruction_covering(uint64_t address) const;
  /// The end of the instruction or literal that covers `address`, or else `address`.
  uint64_t skip(uint64_t address) const;

  /// The rules before the instruction at `address` runs, the better first.
  std::vector<Rule> rules_at(uint64_t address, bool in_call) const;
  /// The rules where the frame is fully built, which hold for most of a function.
  std::vector<Rule> body_rules() const;

 private:
  /// What a rule is made from.
  struct Frame {
    std::optional<int64_t> sp;  ///< From the stack pointer at the start.
    Reg fp = kNoRegister;
    int64_t fp_offset = 0;
    Place return_address;
    std::vector<Rule::Saved> saved;
  };
  struct Visit {
    uint32_t frame;
    uint8_t size;
    bool thumb;
  };
  class Explorer;

  Frame frame_of(const Machine& machine) const;
  Place whereabouts(const Machine& machine, Reg reg, const Frame& frame) const;
  std::vector<Rule> rules_of(const Frame& frame, Rule::Source source) const;

  const Arch& arch_;
  CodePointer start_;
  std::map<uint64_t, Visit> visits_;
  std::map<uint64_t, uint64_t> data_;
  std::vector<Frame> frames_;
  std::optional<uint32_t> body_;
  bool variable_frame_ = false;
  bool contradicted_ = false;
  bool confirmed_ = false;
  bool blind_jump_ = false;
  bool handles_trap_ = false;
};

}  // namespace pmp
