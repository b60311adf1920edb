#include "arch/decoder.h"

#include "arch/aarch64/detour.h"
#include "arch/disassembler.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

/// Decodes by the encoding groups of the Arm Architecture Reference Manual, section C4.1. Capstone 4 knows neither
/// pointer authentication nor atomics, and refusing those would cut functions in two; here an instruction of an
/// unknown kind just forgets its destination.
class A64Translation {
 public:
  A64Translation(uint32_t word, uint64_t address) : word_(word), address_(address) { out_.size = 4; }

  std::optional<Instruction> run() {
    const uint32_t group = field(25, 4);
    if (group == 0 || group == 1 || group == 3) return std::nullopt;
    if (group >> 1 == 4) immediate();
    if (group >> 1 == 5) branch();
    if ((group & 5) == 4) memory();
    if ((group & 7) == 5) registers();
    return out_;
  }

 private:
  static constexpr Reg kSp = 31;
  static constexpr Reg kLink = 30;

  uint32_t field(unsigned low, unsigned width) const { return word_ >> low & ((1U << width) - 1); }
  bool flag(unsigned position) const { return field(position, 1) != 0; }
  bool is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }
  int64_t signed_field(unsigned low, unsigned width) const { return sign_extend(field(low, width), width); }
  Reg or_sp(unsigned low) const { return static_cast<Reg>(field(low, 5)); }
  Reg or_zero(unsigned low) const { return or_sp(low) == kSp ? kNoRegister : or_sp(low); }

  void immediate() {
    const Reg to = or_zero(0);
    if (is(0xbf800000, 0x91000000)) {  // add, sub
      const int64_t amount = int64_t{field(10, 12)} << (flag(22) ? 12 : 0);
      out_.add(or_sp(0), or_sp(5), flag(30) ? -amount : amount);
    } else if (is(0x1f000000, 0x10000000)) {  // adr, adrp
      const int64_t distance = signed_field(5, 19) * 4 + field(29, 2);
      out_.constant(to,
                    flag(31) ? offset_by(address_ & ~uint64_t{0xfff}, distance * 4096) : offset_by(address_, distance));
    } else if (is(0x1f800000, 0x12800000)) {  // movn, movz, movk
      const auto shift = static_cast<uint8_t>(field(21, 2) * 16);
      const uint64_t value = uint64_t{field(5, 16)} << shift;
      if (field(29, 2) == 3) {
        out_.set_bits(to, shift, field(5, 16));
      } else {
        out_.constant(to, flag(30) ? value : ~value);
      }
    } else {
      const bool may_write_sp = is(0x1f800000, 0x12000000) && field(29, 2) != 3;  // and, orr, eor
      out_.forget(may_write_sp ? or_sp(0) : to);
    }
  }

  void registers() {
    if (is(0xffe0ffe0, 0xaa0003e0) && or_zero(16) != kNoRegister) {  // mov
      out_.add(or_zero(0), or_zero(16), 0);
    } else if (is(0xbfe00000, 0x8b200000)) {  // add, sub with an extended register: the form that takes sp
      if (field(10, 6) == 0x18 && or_zero(16) != kNoRegister) {
        out_.combine(flag(30), or_sp(0), or_sp(5), or_zero(16));
      } else {
        out_.forget(or_sp(0));
      }
    } else if (!is(0x1fe00000, 0x1a400000) && !is(0xffff0000, 0xdac10000)) {  // Not ccmp, pac*, aut* or xpac*.
      out_.forget(or_zero(0));
    }
  }

  void branch() {
    if (is(0x7c000000, 0x14000000)) {  // b, bl
      out_.flow = flag(31) ? Flow::call : Flow::jump;
      out_.target = offset_by(address_, signed_field(0, 26) * 4);
    } else if (is(0x7c000000, 0x34000000) || is(0xff000000, 0x54000000)) {  // cbz, tbz, b.cond
      out_.flow = Flow::jump;
      out_.condition = Instruction::kSomeCondition;
      out_.target = offset_by(address_, signed_field(5, flag(25) ? 14 : 19) * 4);
    } else if (is(0xfe000000, 0xd6000000)) {  // br, blr, ret, and their authenticating forms
      const uint32_t kind = field(21, 2);
      const Reg through = kind == 2 && flag(11) ? kLink : or_sp(5);
      out_.flow = through == kLink ? Flow::ret : Flow::jump;
      if (kind == 1) out_.flow = Flow::call;
      out_.add(kBranchTarget, through, 0);
    } else if (is(0xff000000, 0xd4000000)) {
      out_.flow = is(0x00e0001f, 1) ? Flow::syscall : Flow::trap;
    } else if (is(0xfff00000, 0xd5300000)) {  // mrs
      out_.forget(or_zero(0));
    }
    out_.padding = word_ == 0xd503201f;
  }

  void transfer(bool loads, bool whole, unsigned low, int64_t offset) {
    const Reg reg = flag(26) ? kNoRegister : or_zero(low);
    if (!loads) {
      out_.store(whole ? reg : kNoRegister, or_sp(5), offset);
    } else if (whole && reg != kNoRegister) {
      out_.load(reg, or_sp(5), offset);
    } else {
      out_.forget(reg);
    }
  }

  void pair() {
    const uint32_t size = field(30, 2);
    const int64_t each = int64_t{4} << (flag(26) ? size : size >> 1);
    const int64_t amount = signed_field(15, 7) * each;
    const int64_t offset = field(23, 2) == 1 ? 0 : amount;
    const bool first_is_base = or_sp(0) == or_sp(5);
    if (!first_is_base) transfer(flag(22), size == 2, 0, offset);
    transfer(flag(22), size == 2, 10, offset + each);
    if (first_is_base) transfer(flag(22), size == 2, 0, offset);
    if (flag(23)) out_.add(or_sp(5), or_sp(5), amount);
  }

  void memory() {
    const bool loads = flag(26) ? flag(22) : field(22, 2) != 0;
    const bool whole = field(30, 2) == 3;
    if (is(0x3a000000, 0x28000000)) {
      pair();
    } else if (is(0xffc00000, 0xf9800000) || is(0xffe00000, 0xf8800000) || is(0xffe00c00, 0xf8a00800)) {
      return;                                 // Prefetches have no destination.
    } else if (is(0x3b000000, 0x39000000)) {  // With a scaled offset.
      const unsigned scale = flag(26) && flag(23) ? 4 : field(30, 2);
      transfer(loads, whole, 0, int64_t{field(10, 12)} << scale);
    } else if (is(0x3b200000, 0x38000000)) {  // Unscaled, or indexed before or after.
      transfer(loads, whole, 0, field(10, 2) == 1 ? 0 : signed_field(12, 9));
      if (flag(10)) out_.add(or_sp(5), or_sp(5), signed_field(12, 9));
    } else if (is(0x3b000000, 0x18000000)) {  // A literal.
      const uint64_t literal = offset_by(address_, signed_field(5, 19) * 4);
      out_.data = {literal, literal + (4U << field(30, 2))};
      if (!flag(26)) out_.forget(or_zero(0));
    } else if (!flag(26) && (loads || is(0x3b200c00, 0x38200000))) {
      out_.forget(or_zero(0));
    }
  }

  uint32_t word_;
  uint64_t address_;
  Instruction out_;
};

class A64Decoder final : public Decoder {
 public:
  std::optional<Instruction> decode(ByteView /*before*/, ByteView code, uint64_t address) override {
    if (code.size() < 4 || address % 4 != 0) return std::nullopt;
    return A64Translation(static_cast<uint32_t>(load_number(code.data(), 4)), address).run();
  }

  std::string spell(ByteView code, uint64_t address) override {
    if (!disassembler_) disassembler_.emplace(CS_ARCH_ARM64, CS_MODE_ARM);
    return disassembler_->spell(code, address);
  }

 private:
  std::optional<Disassembler> disassembler_;
};

void find_a64_calls(ByteView code, uint64_t address, std::vector<uint64_t>& targets) {
  for (size_t at = 0; at + 4 <= code.size(); at += 4) {
    const uint64_t word = load_number(&code[at], 4);
    if (word >> 26 == 0x25) targets.push_back(offset_by(address + at, sign_extend(word << 2, 28)));
  }
}

}  // namespace

const InstructionSet& instruction_set_aarch64() {
  static const InstructionSet set{
      .make_decoder = []() -> std::unique_ptr<Decoder> { return std::make_unique<A64Decoder>(); },
      .alignment = 4,
      .call_sizes = {4},
      .find_call_targets = find_a64_calls,
      .plan_detour = plan_aarch64_detour,
  };
  return set;
}

}  // namespace pmp
