#include "arch/decoder.h"

#include "arch/riscv/table.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

/// Decodes RV32GC and RV64GC as far as frames need it, by the instruction listings of the unprivileged ISA manual.
class RiscvTranslation {
 public:
  RiscvTranslation(uint32_t word, uint64_t address, bool wide) : word_(word), address_(address), wide_(wide) {}

  std::optional<Instruction> run() {
    out_.size = field(0, 2) == 3 ? 4 : 2;
    if (field(0, 16) == 0) return std::nullopt;
    if (out_.size == 4) return full() ? std::optional(out_) : std::nullopt;
    if (field(0, 2) == 0) quadrant0();
    if (field(0, 2) == 1) quadrant1();
    if (field(0, 2) == 2) quadrant2();
    return out_;
  }

 private:
  static constexpr Reg kRa = 1;
  static constexpr Reg kSp = 2;

  uint32_t field(unsigned low, unsigned width) const { return word_ >> low & ((1U << width) - 1); }
  /// x0 is no register: as a base it makes a constant, and writes to it are dropped.
  Reg reg(unsigned low) const { return field(low, 5) == 0 ? kNoRegister : static_cast<Reg>(field(low, 5)); }
  Reg short_reg(unsigned low) const { return static_cast<Reg>(8 + field(low, 3)); }

  void jump(int64_t distance, uint8_t condition) {
    out_.flow = Flow::jump;
    out_.condition = condition;
    out_.target = offset_by(address_, distance);
  }

  /// A jump that links in another register than ra enters millicode, which is part of the caller's prologue.
  void link(Reg to) {
    if (to == kRa) {
      out_.flow = Flow::call;
    } else if (to != kNoRegister) {
      out_.constant(to, address_ + out_.size);
    }
  }

  void jump_through(Reg base, int64_t offset, Reg to) {
    out_.flow = base == kRa && to == kNoRegister ? Flow::ret : Flow::jump;
    out_.add(kBranchTarget, base, offset);
    link(to);
  }

  void privileged(uint32_t function) {
    constexpr uint32_t kMepc = 0x341;
    if (word_ == 0x73) out_.flow = Flow::syscall;
    if (word_ == 0x100073) out_.flow = Flow::trap;
    out_.waits = word_ == 0x10500073;
    out_.ends_trap = word_ == 0x30200073;
    if (out_.ends_trap) {
      out_.flow = Flow::ret;
      out_.add(kBranchTarget, kRiscvTrapPc, 0);
    }
    const bool of_trap_pc = field(20, 12) == kMepc;
    if (of_trap_pc && function == 2 && reg(15) == kNoRegister) return out_.add(reg(7), kRiscvTrapPc, 0);
    if (of_trap_pc && function == 1) out_.add(kRiscvTrapPc, reg(15), 0);
    out_.forget(reg(7));
  }

  void short_jump() {
    jump(sign_extend(field(12, 1) << 11 | field(8, 1) << 10 | field(9, 2) << 8 | field(6, 1) << 7 | field(7, 1) << 6 |
                         field(2, 1) << 5 | field(11, 1) << 4 | field(3, 3) << 1,
                     12),
         Instruction::kAlways);
  }

  bool full() {
    const int64_t immediate = sign_extend(field(20, 12), 12);
    const int64_t upper = sign_extend(word_ & 0xfffff000U, 32);
    const uint32_t function = field(12, 3);
    const bool whole_word = function == (wide_ ? 3 : 2);
    switch (field(0, 7)) {
      case 0x37: out_.add(reg(7), kNoRegister, upper); break;
      case 0x17: out_.constant(reg(7), offset_by(address_, upper)); break;
      case 0x6f:
        jump(sign_extend(field(31, 1) << 20 | field(12, 8) << 12 | field(20, 1) << 11 | field(21, 10) << 1, 21),
             Instruction::kAlways);
        link(reg(7));
        break;
      case 0x67: jump_through(reg(15), immediate, reg(7)); break;
      case 0x63:
        jump(sign_extend(field(31, 1) << 12 | field(7, 1) << 11 | field(25, 6) << 5 | field(8, 4) << 1, 13),
             Instruction::kSomeCondition);
        break;
      case 0x03: whole_word ? out_.load(reg(7), reg(15), immediate) : out_.forget(reg(7)); break;
      case 0x23:
        out_.store(whole_word ? reg(20) : kNoRegister, reg(15), sign_extend(field(25, 7) << 5 | field(7, 5), 12));
        break;
      case 0x13:
      case 0x1b:
        function == 0 ? out_.add(reg(7), reg(15), immediate) : out_.forget(reg(7));
        out_.padding = word_ == 0x13;
        break;
      case 0x33:
        if (function == 0 && (field(25, 7) & ~0x20U) == 0) {
          out_.combine(field(30, 1) != 0, reg(7), reg(15), reg(20));
        } else {
          out_.forget(reg(7));
        }
        break;
      case 0x73: privileged(function); break;
      case 0x2f:
      case 0x3b: out_.forget(reg(7)); break;
      case 0x53:  // Of floating point, only comparisons, conversions and moves write a general register.
        if (field(27, 5) == 0x14 || field(27, 5) == 0x18 || field(27, 5) == 0x1c) out_.forget(reg(7));
        break;
      default: return field(2, 3) != 7;  // Longer encodings are not in use.
    }
    return true;
  }

  void quadrant0() {
    const int64_t offset = field(10, 3) << 3 | (wide_ ? field(5, 2) << 6 : field(5, 1) << 6 | field(6, 1) << 2);
    if (field(13, 3) == (wide_ ? 3 : 2)) return out_.load(short_reg(2), short_reg(7), offset);
    if (field(13, 3) == (wide_ ? 7 : 6)) return out_.store(short_reg(2), short_reg(7), offset);
    switch (field(13, 3)) {
      case 0:
        out_.add(short_reg(2), kSp, field(11, 2) << 4 | field(7, 4) << 6 | field(6, 1) << 2 | field(5, 1) << 3);
        break;
      case 2: out_.forget(short_reg(2)); break;
      default: break;
    }
  }

  void quadrant1() {
    const int64_t immediate = sign_extend(field(12, 1) << 5 | field(2, 5), 6);
    if (!wide_ && field(13, 3) == 1) {
      short_jump();
      return link(kRa);
    }
    switch (field(13, 3)) {
      case 0:
      case 1:
        out_.add(reg(7), reg(7), immediate);
        out_.padding = reg(7) == kNoRegister;
        break;
      case 2: out_.add(reg(7), kNoRegister, immediate); break;
      case 3:
        if (reg(7) == kSp) {
          out_.add(
              kSp, kSp,
              sign_extend(field(12, 1) << 9 | field(3, 2) << 7 | field(5, 1) << 6 | field(2, 1) << 5 | field(6, 1) << 4,
                          10));
        } else {
          out_.add(reg(7), kNoRegister, immediate * 4096);
        }
        break;
      case 4: out_.forget(short_reg(7)); break;
      case 5: short_jump(); break;
      default:
        jump(sign_extend(field(12, 1) << 8 | field(5, 2) << 6 | field(2, 1) << 5 | field(10, 2) << 3 | field(3, 2) << 1,
                         9),
             Instruction::kSomeCondition);
    }
  }

  void quadrant2() {
    const bool high = field(12, 1) != 0;
    if (field(13, 3) == (wide_ ? 3 : 2)) {
      const uint32_t rest = wide_ ? field(5, 2) << 3 | field(2, 3) << 6 : field(4, 3) << 2 | field(2, 2) << 6;
      return out_.load(reg(7), kSp, field(12, 1) << 5 | rest);
    }
    if (field(13, 3) == (wide_ ? 7 : 6)) {
      return out_.store(reg(2), kSp,
                        wide_ ? field(10, 3) << 3 | field(7, 3) << 6 : field(9, 4) << 2 | field(7, 2) << 6);
    }
    switch (field(13, 3)) {
      case 0:
      case 2: out_.forget(reg(7)); break;
      case 4:
        if (reg(2) != kNoRegister) {
          high ? out_.combine(false, reg(7), reg(7), reg(2)) : out_.add(reg(7), reg(2), 0);
        } else if (reg(7) != kNoRegister) {
          jump_through(reg(7), 0, high ? kRa : kNoRegister);
        } else {
          out_.flow = Flow::trap;
        }
        break;
      default: break;
    }
  }

  uint32_t word_;
  uint64_t address_;
  bool wide_;
  Instruction out_;
};

class RiscvDecoder final : public Decoder {
 public:
  explicit RiscvDecoder(bool wide) : wide_(wide) {}

  std::optional<Instruction> decode(ByteView /*before*/, ByteView code, uint64_t address) override {
    if (code.size() < 2 || address % 2 != 0) return std::nullopt;
    const size_t size = (code[0] & 3) == 3 ? 4 : 2;
    if (code.size() < size) return std::nullopt;
    return RiscvTranslation(static_cast<uint32_t>(load_number(code.data(), size)), address, wide_).run();
  }

 private:
  bool wide_;
};

void find_riscv_calls(ByteView code, uint64_t address, std::vector<uint64_t>& targets) {
  for (size_t at = 0; at + 8 <= code.size(); at += 2) {
    const uint64_t pair = load_number(&code[at], 8);
    if ((pair & 0xfff) == 0x0ef) {  // jal ra
      targets.push_back(*RiscvTranslation(static_cast<uint32_t>(pair), address + at, true).run()->target);
    } else if ((pair & 0x000fffff00000fffU) == 0x000080e700000097U) {  // auipc ra; jalr ra
      targets.push_back(offset_by(address + at, sign_extend(pair & 0xfffff000U, 32) + sign_extend(pair >> 52, 12)));
    }
  }
}

}  // namespace

const InstructionSet& instruction_set_riscv64() {
  static const InstructionSet set{
      .make_decoder = []() -> std::unique_ptr<Decoder> { return std::make_unique<RiscvDecoder>(true); },
      .alignment = 2,
      .call_sizes = {4, 2},
      .find_call_targets = find_riscv_calls,
  };
  return set;
}

const InstructionSet& instruction_set_riscv32() {
  static const InstructionSet set = [] {
    InstructionSet narrow = instruction_set_riscv64();
    narrow.make_decoder = []() -> std::unique_ptr<Decoder> { return std::make_unique<RiscvDecoder>(false); };
    return narrow;
  }();
  return set;
}

}  // namespace pmp
