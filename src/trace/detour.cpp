#include "trace/detour.h"

#include <algorithm>

#include "arch/disassembler.h"
#include "base/text.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

Bytes little_endian(uint64_t value, size_t size) {
  Bytes bytes;
  put_number(bytes, value, size);
  return bytes;
}

bool fits(int64_t value, unsigned bits) { return sign_extend(static_cast<uint64_t>(value), bits) == value; }

class DetourPlanner {
 public:
  DetourPlanner(const Arch& arch, ByteView code, Address pointer, Instruction instruction)
      : arch_(arch),
        instruction_(std::move(instruction)),
        code_(code),
        original_(code.substr(0, instruction_.size)),
        pointer_(pointer),
        next_(pointer + instruction_.size) {}

  std::optional<Detour> plan() {
    if (instruction_.flow == Flow::trap || instruction_.flow == Flow::syscall || instruction_.flow == Flow::table)
      return std::nullopt;
    if (&arch_ == &arch_armhf()) return plan_arm();
    return &arch_ == &arch_aarch64() ? plan_aarch64() : plan_x86();
  }

 private:
  Detour copied(std::function<Bytes(Address)> copy) const { return {instruction_.size, nullptr, std::move(copy)}; }

  /// For a branch, a call that links in a register, or arithmetic on the pc: the neutral effects say it all.
  std::optional<Detour> emulated() const {
    const auto is_sum = [](const Effect& effect) {
      return effect.kind == Effect::Kind::add && effect.reg != kNoRegister && effect.base != kBranchTarget;
    };
    if (instruction_.condition != Instruction::kAlways || (instruction_.effects.empty() && !instruction_.target) ||
        !std::all_of(instruction_.effects.begin(), instruction_.effects.end(), is_sum)) {
      return std::nullopt;
    }
    return Detour{instruction_.size, [&arch = arch_, instruction = instruction_, next = next_](Registers& registers) {
                    uint64_t target = next;
                    for (const Effect& effect : instruction.effects) {
                      const uint64_t base = effect.base == kNoRegister ? 0 : registers.value[effect.base];
                      const uint64_t sum = offset_by(base, effect.amount) & arch.word_mask();
                      effect.reg == kBranchTarget ? void(target = sum) : registers.set(effect.reg, sum);
                    }
                    if (instruction.flow == Flow::call) registers.set(arch.link, next);
                    target = instruction.target.value_or(target) & arch.word_mask();
                    registers.pc = arch.untagged(target);
                    registers.thumb = registers.pc != target;
                  }};
  }

  /// cbz, tbz and their opposites.
  Detour branch_on_bits(Reg reg, uint64_t mask, bool if_set) const {
    return {instruction_.size, [&arch = arch_, reg, mask, if_set, target = instruction_.target.value_or(0),
                                next = next_](Registers& registers) {
              registers.pc = arch.untagged(((registers.value[reg] & mask) != 0) == if_set ? target : next);
            }};
  }

  static Bytes x86_jump(const Arch& arch, Address from, Address to) {
    constexpr uint64_t kJumpSize = 5;
    const int64_t distance = arch.to_signed(to - from - kJumpSize);
    if (fits(distance, 32)) return "\xe9" + little_endian(distance, 4);
    return little_endian(0x25ff, 6) + little_endian(to, 8);  // jmp *0(%rip)
  }

  std::optional<Detour> plan_x86() const {
    const bool jumps = instruction_.flow == Flow::jump;
    if (jumps && instruction_.target) return emulated();
    Disassembler disassembler(CS_ARCH_X86, arch_.word_size == 8 ? CS_MODE_64 : CS_MODE_32);
    const cs_insn* insn = disassembler.decode(code_, pointer_);
    if (insn == nullptr || insn->id == X86_INS_XBEGIN || insn->id == X86_INS_LCALL) return std::nullopt;
    const cs_x86& x86 = insn->detail->x86;
    const bool calls = insn->id == X86_INS_CALL;
    const bool direct = calls && x86.operands[0].type == X86_OP_IMM;
    const auto callee = static_cast<Address>(direct ? x86.operands[0].imm : 0);
    if (contains(insn->op_str, "eip") || (calls && contains(insn->op_str, "sp"))) return std::nullopt;
    const size_t modrm = x86.encoding.modrm_offset;
    const bool relative = contains(insn->op_str, "rip");
    if (relative && (modrm == 0 || modrm + 5 > original_.size() || (original_[modrm] & 0xc7) != 5)) return std::nullopt;
    if (calls && !direct && (modrm == 0 || (original_[modrm] & 0x38) != 0x10)) return std::nullopt;

    // A call becomes a push of the original's return address, and a jump.
    Bytes before;
    if (calls) before = "\x68" + little_endian(next_, 4);                                             // push $low
    if (calls && arch_.word_size == 8) before += "\xc7\x44\x24\x04" + little_endian(next_ >> 32, 4);  // movl 4(%rsp)
    Bytes moved(direct ? "" : original_);
    if (calls && !direct) moved[modrm] ^= 0x30;  // ff /2 is call, and ff /4 is jmp.
    const bool goes_on = direct || (!calls && instruction_.flow == Flow::next);
    return copied([=, &arch = arch_, next = next_](Address place) {
      Bytes code = before + moved;
      if (relative) {
        const int64_t distance =
            sign_extend(load_number(&moved[modrm + 1], 4), 32) + static_cast<int64_t>(next - place - code.size());
        if (!fits(distance, 32)) return Bytes();
        code.replace(before.size() + modrm + 1, 4, little_endian(distance, 4));
      }
      return goes_on ? code + x86_jump(arch, place + code.size(), direct ? callee : next) : code;
    });
  }

  std::optional<Detour> plan_arm() const {
    const bool thumb = (pointer_ & 1) != 0;
    const uint64_t word = load_number(original_.data(), original_.size());
    if (instruction_.if_then != 0) return std::nullopt;
    const bool is_cbz_or_cbnz = thumb && instruction_.size == 2 && (word & 0xf500) == 0xb100;
    if (is_cbz_or_cbnz) return branch_on_bits(word & 7, UINT32_MAX, (word & 0x800) != 0);
    Disassembler disassembler(CS_ARCH_ARM, thumb ? CS_MODE_THUMB : CS_MODE_ARM);
    const cs_insn* insn = disassembler.decode(code_, arch_.untagged(pointer_));
    if (insn == nullptr) return std::nullopt;
    // A return names the pc, but only to write it.
    const bool reads_pc = insn->id == ARM_INS_ADR || (instruction_.flow != Flow::ret && contains(insn->op_str, "pc"));
    Bytes moved(original_);
    Bytes literal;
    if (reads_pc && (insn->id == ARM_INS_VLDR || (thumb && insn->id == ARM_INS_LDRD))) {
      // The literal goes along, 12 bytes into the copy.
      const uint64_t offset = instruction_.data.start - arch_.untagged(pointer_);
      if (instruction_.data.empty() || offset >= code_.size() || code_.size() - offset < 8) return std::nullopt;
      literal = code_.substr(offset, instruction_.data.size());
      moved[thumb ? 2 : 0] = thumb ? 2 : 1;
    } else if (reads_pc || instruction_.target || instruction_.flow == Flow::call) {
      return emulated();
    }
    if (moved.size() == 2) moved += little_endian(0xbf00, 2);  // nop
    const Bytes load_pc = little_endian(thumb ? 0xf000f8df : 0xe51ff004, 4);
    return copied([code = moved + load_pc + little_endian(next_, 4) + literal](Address /*place*/) { return code; });
  }

  std::optional<Detour> plan_aarch64() const {
    const uint64_t word = load_number(original_.data(), 4);
    const auto reg = static_cast<Reg>(word & 31);
    const bool tests_bits = (word & 0x7c000000) == 0x34000000;
    if (tests_bits && reg != 31) {
      const uint64_t whole = word >> 31 != 0 ? UINT64_MAX : UINT32_MAX;
      const uint64_t one = uint64_t{1} << ((word >> 26 & 32) | (word >> 19 & 31));
      return branch_on_bits(reg, (word >> 25 & 1) != 0 ? one : whole, (word >> 24 & 1) != 0);
    }
    const bool loads_literal = (word & 0x3b000000) == 0x18000000;
    const bool plain_blr = (word & 0xfffffc1f) == 0xd63f0000;
    const bool is_adr_or_adrp = (word & 0x1f000000) == 0x10000000;
    if (instruction_.target || plain_blr || is_adr_or_adrp) return emulated();
    if (loads_literal || instruction_.flow == Flow::call) return std::nullopt;
    return copied([moved = Bytes(original_), next = next_](Address place) {
      constexpr uint32_t kBranch = 0x14000000;
      const int64_t words = static_cast<int64_t>(next - place - 4) / 4;
      return fits(words, 26) ? moved + little_endian(kBranch | (words & 0x3ffffff), 4) : Bytes();
    });
  }

  const Arch& arch_;
  Instruction instruction_;
  ByteView code_;
  ByteView original_;
  Address pointer_;
  Address next_;
};

}  // namespace

std::optional<Detour> plan_detour(const Arch& arch, ByteView code, Address pointer) {
  auto instruction = arch.make_decoder()->decode("", code, pointer);
  if (!instruction || instruction->size > code.size() || breakpoint_instruction(arch, false).empty())
    return std::nullopt;
  return DetourPlanner(arch, code, pointer, std::move(*instruction)).plan();
}

ByteView breakpoint_instruction(const Arch& arch, bool thumb) {
  if (arch.is_x86()) return "\xcc";
  if (&arch == &arch_armhf()) return thumb ? "\x01\xde" : "\xf0\x01\xf0\xe7";
  return &arch == &arch_aarch64() ? ByteView("\x00\x00\x20\xd4", 4) : "";
}

}  // namespace pmp
