#include "arch/arm/decoder.h"

#include <algorithm>
#include <bit>

#include "arch/arm/detour.h"
#include "arch/disassembler.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

constexpr Reg kArmSp = 13;
constexpr Reg kArmLr = 14;
constexpr size_t kMaxCases = 2048;

/// The pc maps to kBranchTarget, so that writing it is an ordinary effect.
Reg arm_register(int reg) {
  if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12) return static_cast<Reg>(reg - ARM_REG_R0);
  if (reg == ARM_REG_SP) return kArmSp;
  if (reg == ARM_REG_LR) return kArmLr;
  return reg == ARM_REG_PC ? kBranchTarget : kNoRegister;
}

Reg arm_register(const cs_arm_op& op) {
  return op.type == ARM_OP_REG && op.shift.type == ARM_SFT_INVALID ? arm_register(op.reg) : kNoRegister;
}

/// Translates one ARM or Thumb instruction.
class ArmTranslation {
 public:
  ArmTranslation(const cs_insn& insn, ByteView before, ByteView code, bool thumb)
      : insn_(insn), arm_(insn.detail->arm), ops_(arm_.operands), before_(before), code_(code), thumb_(thumb) {
    out_.size = static_cast<uint8_t>(insn.size);
    if (arm_.cc != ARM_CC_INVALID) out_.condition = static_cast<uint8_t>(arm_.cc - ARM_CC_EQ);
  }

  Instruction run(Disassembler& disassembler) {
    if (branch() || table()) return out_;
    if (!multiple() && !single() && !arithmetic()) {
      for (const uint16_t reg : disassembler.written_registers()) out_.forget(arm_register(reg));
    }
    const auto writes_pc = std::find_if(out_.effects.begin(), out_.effects.end(), [](const Effect& effect) {
      return effect.reg == kBranchTarget && effect.kind != Effect::Kind::store;
    });
    if (writes_pc != out_.effects.end()) {
      const bool returns = writes_pc->base == kArmSp || (writes_pc->base == kArmLr && insn_.id == ARM_INS_MOV) ||
                           insn_.id == ARM_INS_LDMDB || insn_.id == ARM_INS_LDM;
      out_.flow = returns ? Flow::ret : Flow::jump;
    }
    return out_;
  }

 private:
  uint64_t pc() const { return insn_.address + (thumb_ ? 4 : 8); }
  uint64_t aligned_pc() const { return pc() & ~uint64_t{3}; }
  uint64_t mode_bit() const { return thumb_ ? 1 : 0; }

  std::optional<uint64_t> read(uint64_t address, size_t size) const {
    const uint64_t offset = address - insn_.address;
    if (offset >= code_.size() || code_.size() - offset < size) return std::nullopt;
    return load_number(&code_[offset], size);
  }

  bool branch() {
    const auto immediate = [&](int i) { return uint64_t{static_cast<uint32_t>(ops_[i].imm)}; };
    switch (insn_.id) {
      case ARM_INS_CBZ:
      case ARM_INS_CBNZ: out_.condition = Instruction::kSomeCondition; [[fallthrough]];
      case ARM_INS_B:
        out_.flow = Flow::jump;
        out_.target = immediate(arm_.op_count - 1) | mode_bit();
        return true;
      case ARM_INS_BL:
      case ARM_INS_BLX:
        out_.flow = Flow::call;
        if (ops_[0].type == ARM_OP_IMM) {
          out_.target = immediate(0) | (mode_bit() ^ (insn_.id == ARM_INS_BLX ? 1U : 0U));
        } else {
          out_.add(kBranchTarget, arm_register(ops_[0]), 0);
        }
        return true;
      case ARM_INS_BX:
        out_.flow = ops_[0].reg == ARM_REG_LR ? Flow::ret : Flow::jump;
        if (ops_[0].reg == ARM_REG_PC) out_.target = aligned_pc();
        out_.add(kBranchTarget, arm_register(ops_[0]), 0);
        return true;
      case ARM_INS_SVC: out_.flow = Flow::syscall; return true;
      case ARM_INS_UDF:
      case ARM_INS_TRAP:
      case ARM_INS_BKPT: out_.flow = Flow::trap; return true;
      case ARM_INS_WFI:
      case ARM_INS_WFE: out_.waits = true; return true;
      case ARM_INS_NOP: out_.padding = true; return true;
      case ARM_INS_HINT:  // Capstone 5 tells those three apart only by name.
        out_.waits = std::string_view(insn_.mnemonic).starts_with("wf");
        out_.padding = std::string_view(insn_.mnemonic).starts_with("nop");
        return true;
      default: return false;
    }
  }

  /// From the `cmp index, #last` that guards a Thumb switch.
  size_t case_count(Reg index) const {
    for (size_t back = 4; back <= before_.size(); back += 2) {
      const uint64_t word = load_number(&before_[before_.size() - back], 4);
      if (index < 8 && (word & 0xff00) == (0x2800U | index << 8U)) return (word & 0xff) + 1;
      if ((word & 0xff00ffffU) == (0x0f00f1b0U | index)) return (word >> 16 & 0xff) + 1;
    }
    return kMaxCases;
  }

  /// Where its length can't be found, a table ends where the first case behind it begins.
  template <typename CaseOf>
  void read_table(Reg index, uint64_t start, size_t entry_size, CaseOf case_of) {
    const size_t count = case_count(index);
    uint64_t first_case = UINT64_MAX;
    uint64_t at = start;
    for (; at < first_case && out_.cases.size() < count; at += entry_size) {
      const auto entry = read(at, entry_size);
      const std::optional<uint64_t> target = entry ? std::optional<uint64_t>(case_of(*entry)) : std::nullopt;
      if (!target || (*target >= start && *target < at + entry_size)) break;
      if (*target >= start) first_case = std::min(first_case, *target & ~uint64_t{1});
      out_.cases.push_back(*target);
    }
    out_.flow = Flow::table;
    out_.data = {start, (at + 1) & ~uint64_t{1}};
  }

  bool table() {
    constexpr uint64_t kReach = 1 << 20;
    if ((insn_.id == ARM_INS_TBB || insn_.id == ARM_INS_TBH) && ops_[0].mem.base == ARM_REG_PC) {
      read_table(arm_register(ops_[0].mem.index), pc(), insn_.id == ARM_INS_TBB ? 1 : 2,
                 [&](uint64_t entry) { return (pc() + 2 * entry) | 1; });
      return true;
    }
    if (!thumb_ && insn_.id == ARM_INS_ADD && arm_.op_count == 3 && ops_[0].reg == ARM_REG_PC &&
        ops_[1].reg == ARM_REG_PC && ops_[2].type == ARM_OP_REG) {
      out_.flow = Flow::table;  // The table is a row of branches.
      for (uint64_t at = pc(); read(at, 4).value_or(0) >> 24 == 0xea; at += 4) out_.cases.push_back(at);
      out_.cases.push_back(pc() + 4 * out_.cases.size());
      return true;
    }
    // GCC's Thumb-2 switch with far cases: adr rT, table; ldr rX, [rT, rI, lsl #2]; add rT, rX; bx rT.
    // Without PIC the load goes straight to the pc.
    if (!thumb_ || insn_.id != ARM_INS_ADR) return false;
    const uint64_t start = offset_by(aligned_pc(), ops_[1].imm);
    const uint64_t load = read(insn_.address + insn_.size, 4).value_or(0);
    if ((load & 0x0ff0ffffU) != (0x0020f850U | arm_register(ops_[0])) || start - insn_.address > 16) return false;
    const bool absolute = load >> 28 == 15;
    read_table(static_cast<Reg>(load >> 16 & 15), start, 4, [&](uint64_t entry) {
      const uint64_t target = (absolute ? entry : start + entry) & 0xffffffffU;
      return (target & 1) != 0 && target - start + kReach < 2 * kReach ? std::optional(target) : std::nullopt;
    });
    out_.size = static_cast<uint8_t>(insn_.size + (absolute ? 4 : 8));
    return true;
  }

  bool multiple() {
    const unsigned id = insn_.id;
    const bool pushes = id == ARM_INS_PUSH || id == ARM_INS_VPUSH;
    const bool pops = id == ARM_INS_POP || id == ARM_INS_VPOP;
    const bool down = pushes || id == ARM_INS_STMDB || id == ARM_INS_LDMDB || id == ARM_INS_VSTMDB;
    const bool loads = pops || id == ARM_INS_LDM || id == ARM_INS_LDMDB || id == ARM_INS_VLDMIA;
    if (!down && !loads && id != ARM_INS_STM && id != ARM_INS_VSTMIA) return false;
    const int first = pushes || pops ? 0 : 1;
    const Reg base = first == 0 ? kArmSp : arm_register(ops_[0]);
    const int64_t each = ops_[first].reg >= ARM_REG_D0 && ops_[first].reg <= ARM_REG_D31 ? 8 : 4;
    const int64_t total = each * (arm_.op_count - first);
    std::vector<std::pair<Reg, int64_t>> slots;
    for (int i = first; i < arm_.op_count; ++i) {
      slots.emplace_back(arm_register(ops_[i]), each * (i - first) - (down ? total : 0));
    }
    transfer(loads, base, slots);
    if (first == 0 || arm_.writeback) out_.add(base, base, down ? -total : total);
    return true;
  }

  void transfer(bool loads, Reg base, std::vector<std::pair<Reg, int64_t>>& slots) {
    // The base register is loaded last, as the other addresses come from it.
    std::stable_partition(slots.begin(), slots.end(), [&](const auto& slot) { return slot.first != base; });
    for (const auto& [reg, offset] : slots) {
      if (!loads) out_.store(reg, base, offset);
      if (loads && reg != kNoRegister) out_.load(reg, base, offset);
    }
  }

  bool single() {
    const unsigned id = insn_.id;
    const int at = id == ARM_INS_LDRD || id == ARM_INS_STRD ? 2 : 1;
    const bool loads = id == ARM_INS_LDR || id == ARM_INS_LDRD || id == ARM_INS_VLDR;
    if ((!loads && id != ARM_INS_STR && id != ARM_INS_STRD) || arm_.op_count <= at || ops_[at].type != ARM_OP_MEM) {
      return false;
    }
    const arm_op_mem& memory = ops_[at].mem;
    const bool after = arm_.op_count > at + 1;
    if (memory.index != ARM_REG_INVALID || (after && ops_[at + 1].type != ARM_OP_IMM)) return false;
    if (memory.base == ARM_REG_PC) return loads && literal(offset_by(aligned_pc(), memory.disp), at);
    const Reg base = arm_register(memory.base);
    std::vector<std::pair<Reg, int64_t>> slots;
    slots.reserve(2);
    for (int i = 0; i < at; ++i) slots.emplace_back(arm_register(ops_[i]), memory.disp + 4 * i);
    transfer(loads, base, slots);
    if (after) {
      out_.add(base, base, ops_[at + 1].subtracted ? -std::abs(ops_[at + 1].imm) : ops_[at + 1].imm);
    } else if (arm_.writeback) {
      out_.add(base, base, memory.disp);
    }
    return true;
  }

  bool literal(uint64_t address, int registers) {
    const bool wide = registers == 2 || (ops_[0].reg >= ARM_REG_D0 && ops_[0].reg <= ARM_REG_D31);
    out_.data = {address, address + (wide ? 8 : 4)};
    const auto value = read(address, 4);
    if (insn_.id != ARM_INS_LDR || !value) return false;
    out_.constant(arm_register(ops_[0]), *value);
    return true;
  }

  bool arithmetic() {
    const unsigned id = insn_.id;
    if (id == ARM_INS_CMP || id == ARM_INS_CMN || id == ARM_INS_TST || id == ARM_INS_TEQ) return true;
    const Reg to = arm_.op_count >= 2 ? arm_register(ops_[0]) : kNoRegister;
    if (to == kNoRegister) return false;
    const cs_arm_op& last = ops_[arm_.op_count - 1];
    // Capstone 5 has an id of its own for `movs`, which Capstone 4 lacks.
    const bool moves = id == ARM_INS_MOV || id == ARM_INS_MOVW || std::string_view(insn_.mnemonic) == "movs";
    if (id == ARM_INS_ADR) {
      out_.constant(to, offset_by(aligned_pc(), last.imm));
    } else if (id == ARM_INS_MOVT) {
      out_.set_bits(to, 16, last.imm);
    } else if ((moves || id == ARM_INS_MVN) && last.type == ARM_OP_IMM) {
      out_.add(to, kNoRegister, moves ? last.imm : ~last.imm);
    } else if (moves && arm_register(last) < kRegisterCount) {
      out_.add(to, arm_register(last), 0);
      out_.padding = to == arm_register(last);
    } else {
      return (id == ARM_INS_ADD || id == ARM_INS_ADDW || id == ARM_INS_SUB || id == ARM_INS_SUBW) && sum(to, last);
    }
    return true;
  }

  bool sum(Reg to, const cs_arm_op& last) {
    const bool subtracts = insn_.id == ARM_INS_SUB || insn_.id == ARM_INS_SUBW;
    const Reg from = arm_.op_count == 2 ? to : arm_register(ops_[1]);
    if (from == kNoRegister) return false;
    if (last.type == ARM_OP_IMM) {
      // With four operands, the last rotates the third.
      const int64_t size =
          arm_.op_count == 4 ? std::rotr(static_cast<uint32_t>(ops_[2].imm), last.imm) : int64_t{last.imm};
      const int64_t amount = subtracts ? -size : size;
      if (from != kBranchTarget) {
        out_.add(to, from, amount);
        return true;
      }
      const uint64_t address = offset_by(aligned_pc(), amount);
      out_.constant(to, address);
      // Doubles among Thumb code are read with ldrd rA, rB, [rT] straight after their address is taken.
      if ((read(insn_.address + insn_.size, 2).value_or(0) & 0xfff0) == 0xe9d0) out_.data = {address, address + 8};
      return true;
    }
    const Reg other = arm_register(last);
    if (other == kNoRegister) return false;
    if (!subtracts && (from == kBranchTarget || other == kBranchTarget)) {
      out_.add(to, from == kBranchTarget ? other : from, static_cast<int64_t>(pc()));
    } else {
      out_.combine(subtracts, to, from, other);
    }
    return true;
  }

  const cs_insn& insn_;
  const cs_arm& arm_;
  const cs_arm_op* ops_;
  ByteView before_;
  ByteView code_;
  bool thumb_;
  Instruction out_;
};

class ArmDecoder final : public Decoder {
 public:
  explicit ArmDecoder(bool microcontroller)
      : thumb_(CS_ARCH_ARM,
               static_cast<cs_mode>(CS_MODE_THUMB | (microcontroller ? CS_MODE_MCLASS : CS_MODE_LITTLE_ENDIAN))) {}

  std::optional<Instruction> decode(ByteView before, ByteView code, uint64_t address) override {
    const bool thumb = (address & 1) != 0;
    if (code.size() < 2 || (address & 3) == 2) return std::nullopt;
    // Capstone would carry an IT block over to whatever we decode next, so it never sees one.
    if (thumb && code[1] == '\xbf' && (code[0] & 15) != 0) {
      Instruction out;
      out.size = 2;
      out.if_then = static_cast<uint8_t>(code[0]);
      return out;
    }
    Disassembler& disassembler = thumb ? thumb_ : arm_;
    const cs_insn* insn = disassembler.decode(code, address & ~uint64_t{1});
    if (insn == nullptr) return std::nullopt;
    return ArmTranslation(*insn, before, code, thumb).run(disassembler);
  }

  /// To be called for a function's instructions in their order, so that Capstone follows its IT blocks.
  std::string spell(ByteView code, uint64_t address) override {
    return ((address & 1) != 0 ? thumb_ : arm_).spell(code, address & ~uint64_t{1});
  }

 private:
  Disassembler arm_{CS_ARCH_ARM, CS_MODE_ARM};
  Disassembler thumb_;
};

void find_arm_calls(ByteView code, uint64_t address, std::vector<uint64_t>& targets) {
  for (size_t at = address & 1; at + 4 <= code.size(); at += 2) {
    const uint64_t word = load_number(&code[at], 4);
    const uint64_t here = address + at;
    if ((word & 0xc000f800U) == 0xc000f000U) {  // Thumb BL and BLX.
      const uint64_t sign = word >> 10 & 1;
      const uint64_t high = sign << 2 | (~(word >> 29 ^ sign) & 1) << 1 | (~(word >> 27 ^ sign) & 1);
      const uint64_t target =
          offset_by(here + 4, sign_extend(high << 22 | (word & 0x3ff) << 12 | (word >> 16 & 0x7ff) << 1, 25));
      targets.push_back((word >> 28 & 1) != 0 ? target | 1 : target & ~uint64_t{3});
    } else if (here % 4 == 0 && (word >> 24 == 0xeb || word >> 25 == 0x7d)) {  // ARM BL and BLX.
      const uint64_t target = offset_by(here + 8, sign_extend(word << 2, 26));
      targets.push_back(word >> 24 == 0xeb ? target : target | (word >> 23 & 2) | 1);
    }
  }
}

}  // namespace

std::unique_ptr<Decoder> make_arm_decoder(bool microcontroller) {
  return std::make_unique<ArmDecoder>(microcontroller);
}

const InstructionSet& instruction_set_armhf() {
  static const InstructionSet set{
      .make_decoder = [] { return make_arm_decoder(false); },
      .alignment = 2,
      .call_sizes = {4, 2},
      .find_call_targets = find_arm_calls,
      .look_back = 12,  // To where a switch checks its bound.
      .constants_among_code = true,
      .plan_detour = plan_arm_detour,
  };
  return set;
}

}  // namespace pmp
