#include "arch/decoder.h"

#include "arch/disassembler.h"
#include "arch/mips/table.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

constexpr uint32_t kMipsRegImm = 0x01;
constexpr uint32_t kMipsJumpAndLink = 0x03;
constexpr uint32_t kMipsLoadUpper = 0x0f;
constexpr Reg kMipsCallee = 25;  ///< Position-independent code is called through this register.

MipsWord mips_word(ByteView code, size_t offset, ByteOrder order) {
  return {static_cast<uint32_t>(load_number(&code[offset], 4, order))};
}

/// Decodes MIPS32 up to release 5 as far as frames need it. A branch and its delay slot become one instruction, since
/// no thread is ever seen between the two: an interrupted one goes back to the branch.
class MipsTranslation {
 public:
  explicit MipsTranslation(uint64_t address) : address_(address) {}

  std::optional<Instruction> run(MipsWord word, MipsWord next) {
    const bool has_slot = branch(word);
    out_.size = has_slot ? 8 : 4;
    if (!plain(has_slot ? next : word)) return std::nullopt;
    out_.padding = word.bits == 0;
    return out_;
  }

 private:
  /// Register 0 is none: as a base it makes a constant, and writes to it are dropped.
  static Reg reg(Reg number) { return number == 0 ? kNoRegister : number; }

  /// The "likely" branches skip their delay slot unless they are taken.
  bool jump(MipsWord word, bool always, bool likely) {
    out_.flow = Flow::jump;
    out_.condition = always ? Instruction::kAlways : Instruction::kSomeCondition;
    out_.has_effects_if_not_taken = !likely;
    out_.target = offset_by(address_ + 4, 4 * word.immediate());
    return true;
  }

  bool branch_on_sign(MipsWord word) {
    const bool if_not_negative = (word.rt() & 1) != 0;
    if ((word.rt() & 0x0c) != 0) return false;
    jump(word, word.rs() == 0 && if_not_negative, (word.rt() & 2) != 0);
    if ((word.rt() & 0x10) == 0) return true;
    out_.flow = Flow::call;
    // A call that is never taken, or that goes to the next instruction, only fetches the pc.
    if ((word.rs() == 0 && !if_not_negative) || out_.target == address_ + 8) {
      out_ = {};
      out_.constant(kMipsLink, address_ + 8);
    }
    return true;
  }

  bool jump_to_register(MipsWord word) {
    constexpr uint32_t kJump = 0x08;
    constexpr uint32_t kJumpAndLink = 0x09;
    if (word.function() != kJump && word.function() != kJumpAndLink) return false;
    const bool links = word.function() == kJumpAndLink && word.rd() != 0;
    out_.flow = links ? Flow::call : word.rs() == kMipsLink ? Flow::ret : Flow::jump;
    out_.add(kBranchTarget, reg(word.rs()), 0);
    return true;
  }

  /// False for an instruction that has no delay slot.
  bool branch(MipsWord word) {
    const bool likely = (word.opcode() & 0x10) != 0;
    switch (word.opcode()) {
      case mips_opcode::kSpecial: return jump_to_register(word);
      case kMipsRegImm: return branch_on_sign(word);
      case 0x02:
      case kMipsJumpAndLink:
        out_.flow = word.opcode() == kMipsJumpAndLink ? Flow::call : Flow::jump;
        out_.target = ((address_ + 4) & 0xf0000000U) | (word.bits & 0x03ffffffU) << 2;
        return true;
      case 0x04:
      case 0x14: return jump(word, word.rs() == word.rt(), likely);
      case 0x05 ... 0x07:
      case 0x15 ... 0x17: return jump(word, false, likely);
      case 0x11: return word.rs() == 8 && jump(word, false, (word.rt() & 2) != 0);  // On a floating-point condition.
      default: return false;
    }
  }

  void special(MipsWord word) {
    switch (word.function()) {
      case 0x0c: out_.flow = Flow::syscall; break;
      case 0x0d: out_.flow = out_.size == 4 ? Flow::trap : out_.flow; break;
      case mips_function::kAdd:
      case 0x23: out_.combine(word.function() == 0x23, reg(word.rd()), reg(word.rs()), reg(word.rt())); break;
      case mips_function::kOr:
        if (word.rs() != 0 && word.rt() != 0) return out_.forget(reg(word.rd()));
        out_.add(reg(word.rd()), reg(word.rs() | word.rt()), 0);
        break;
      // Multiplications and conditional traps have other things where the result's register would be.
      case 0x18 ... 0x1b:
      case 0x30 ... 0x36: break;
      default: out_.forget(reg(word.rd()));
    }
  }

  /// False for what is no instruction, or another branch.
  bool plain(MipsWord word) {
    const Reg rs = reg(word.rs());
    const Reg rt = reg(word.rt());
    switch (word.opcode()) {
      case mips_opcode::kSpecial: special(word); break;
      case 0x08:
      case mips_opcode::kAddImmediate: out_.add(rt, rs, word.immediate()); break;
      case mips_opcode::kOrImmediate:
        // With one register, this completes a constant whose upper half has been loaded.
        if (rs == kNoRegister) out_.constant(rt, word.unsigned_immediate());
        if (rs != kNoRegister) rs == rt ? out_.set_bits(rt, 0, word.unsigned_immediate()) : out_.forget(rt);
        break;
      case kMipsLoadUpper: out_.add(rt, kNoRegister, word.immediate() * 0x10000); break;
      case mips_opcode::kLoadWord: out_.load(rt, rs, word.immediate()); break;
      case 0x2b: out_.store(rt, rs, word.immediate()); break;
      case 0x0a ... 0x0c:
      case 0x0e:
      case 0x20 ... 0x22:
      case 0x24 ... 0x26:
      case 0x30:
      case 0x38: out_.forget(rt); break;
      case 0x10 ... 0x12:  // Of a coprocessor's instructions, only the moves from it write a general register.
        if (word.rs() < 4) out_.forget(rt);
        break;
      case 0x1c: out_.forget(reg(word.rd())); break;
      case 0x1f: out_.forget(word.function() <= 0x04 || word.function() == 0x3b ? rt : reg(word.rd())); break;
      case kMipsRegImm:
      case 0x13:
      case 0x28 ... 0x2a:
      case 0x2e:
      case 0x2f:
      case 0x31 ... 0x33:
      case 0x35:
      case 0x36:
      case 0x39:
      case 0x3a:
      case 0x3d:
      case 0x3e: break;
      default: return false;
    }
    return true;
  }

  uint64_t address_;
  Instruction out_;
};

class MipsDecoder final : public Decoder {
 public:
  explicit MipsDecoder(ByteOrder order)
      : order_(order),
        disassembler_(CS_ARCH_MIPS,
                      static_cast<cs_mode>(CS_MODE_MIPS32 |
                                           (order == ByteOrder::big ? CS_MODE_BIG_ENDIAN : CS_MODE_LITTLE_ENDIAN))) {}

  /// MIPS16 and microMIPS code, whose addresses are odd, is not read.
  std::optional<Instruction> decode(ByteView /*before*/, ByteView code, uint64_t address) override {
    if (code.size() < 4 || address % 4 != 0) return std::nullopt;
    const MipsWord next = code.size() < 8 ? MipsWord{0} : mips_word(code, 4, order_);
    return MipsTranslation(address).run(mips_word(code, 0, order_), next);
  }

  std::string spell(ByteView code, uint64_t address) override {
    const auto instruction = decode("", code, address);
    std::string text = disassembler_.spell(code, address);
    if (!text.empty() && instruction && instruction->size == 8)
      text += "; " + disassembler_.spell(code.substr(4), address + 4);
    return text;
  }

 private:
  ByteOrder order_;
  Disassembler disassembler_;
};

/// Such a function begins with `lui gp`, `addiu gp, gp` and `addu gp, gp, t9`, to find its global offset table.
bool starts_position_independent_function(ByteView code, size_t at, ByteOrder order) {
  const MipsWord first = mips_word(code, at, order);
  if (first.opcode() != kMipsLoadUpper || at + 12 > code.size()) return false;
  const MipsWord third = mips_word(code, at + 8, order);
  return third.opcode() == mips_opcode::kSpecial && third.function() == mips_function::kAdd &&
         third.rs() == first.rt() && third.rt() == kMipsCallee;
}

template <ByteOrder kOrder>
void find_mips_calls(ByteView code, uint64_t address, std::vector<uint64_t>& targets) {
  constexpr uint32_t kBranchAndLink = 0x0411;
  for (size_t at = -address % 4; at + 4 <= code.size(); at += 4) {
    const MipsWord word = mips_word(code, at, kOrder);
    if (starts_position_independent_function(code, at, kOrder)) targets.push_back(address + at);
    if (word.opcode() != kMipsJumpAndLink && word.bits >> 16 != kBranchAndLink) continue;
    if (const auto target = MipsTranslation(address + at).run(word, {0}).value_or(Instruction()).target)
      targets.push_back(*target);
  }
}

template <ByteOrder kOrder>
const InstructionSet& mips_instruction_set() {
  static const InstructionSet set{
      .make_decoder = []() -> std::unique_ptr<Decoder> { return std::make_unique<MipsDecoder>(kOrder); },
      .alignment = 4,
      .call_sizes = {8, 4},
      .find_call_targets = find_mips_calls<kOrder>,
  };
  return set;
}

}  // namespace

const InstructionSet& instruction_set_mipsel() { return mips_instruction_set<ByteOrder::little>(); }

const InstructionSet& instruction_set_mips() { return mips_instruction_set<ByteOrder::big>(); }

}  // namespace pmp
