#include "arch/x86/detour.h"

#include "arch/disassembler.h"
#include "base/text.h"

namespace pmp {
namespace {

Bytes x86_jump(const Arch& arch, Address from, Address to) {
  constexpr uint64_t kJumpSize = 5;
  const int64_t distance = arch.to_signed(to - from - kJumpSize);
  if (fits_in_bits(distance, 32)) return "\xe9" + arch.encode(distance, 4);
  return arch.encode(0x25ff, 6) + arch.encode(to, 8);  // jmp *0(%rip)
}

bool has_shadow_stack(std::string_view status) {
  const size_t line = status.find("\nx86_Thread_features:");
  return line != std::string_view::npos && contains(cut(status.substr(line + 1), '\n').first, "shstk");
}

}  // namespace

std::optional<Detour> plan_x86_detour(const ReplacedInstruction& replaced) {
  const Arch& arch = replaced.arch;
  const Instruction& instruction = replaced.instruction;
  const ByteView original = replaced.bytes();
  const Address next = replaced.next();
  if (instruction.flow == Instruction::Flow::jump && instruction.target) return replaced.emulated();
  Disassembler disassembler(CS_ARCH_X86, arch.word_size == 8 ? CS_MODE_64 : CS_MODE_32);
  const cs_insn* insn = disassembler.decode(replaced.code, replaced.pointer);
  if (insn == nullptr || insn->id == X86_INS_XBEGIN || insn->id == X86_INS_LCALL) return std::nullopt;
  const cs_x86& x86 = insn->detail->x86;
  const bool calls = insn->id == X86_INS_CALL;
  const bool direct = calls && x86.operands[0].type == X86_OP_IMM;
  const auto callee = static_cast<Address>(direct ? x86.operands[0].imm : 0);
  if (contains(insn->op_str, "eip") || (calls && contains(insn->op_str, "sp"))) return std::nullopt;
  const size_t modrm = x86.encoding.modrm_offset;
  const bool relative = contains(insn->op_str, "rip");
  if (relative && (modrm == 0 || modrm + 5 > original.size() || (original[modrm] & 0xc7) != 5)) return std::nullopt;
  if (calls && !direct && (modrm == 0 || (original[modrm] & 0x38) != 0x10)) return std::nullopt;

  // A call becomes a push of the original's return address, and a jump.
  Bytes before;
  if (calls) before = "\x68" + arch.encode(next, 4);                                            // push $low
  if (calls && arch.word_size == 8) before += "\xc7\x44\x24\x04" + arch.encode(next >> 32, 4);  // movl 4(%rsp)
  Bytes moved(direct ? "" : original);
  if (calls && !direct) moved[modrm] ^= 0x30;  // ff /2 is call, and ff /4 is jmp.
  const bool goes_on = direct || (!calls && instruction.flow == Instruction::Flow::next);
  Detour detour = replaced.copied([=, &arch](Address place) {
    Bytes code = before + moved;
    if (relative) {
      const int64_t distance =
          sign_extend(load_number(&moved[modrm + 1], 4), 32) + static_cast<int64_t>(next - place - code.size());
      if (!fits_in_bits(distance, 32)) return Bytes();
      code.replace(before.size() + modrm + 1, 4, arch.encode(distance, 4));
    }
    return goes_on ? code + x86_jump(arch, place + code.size(), direct ? callee : next) : code;
  });
  detour.alignment = 1;
  detour.fits_in_padding = true;
  // A return address that was pushed by hand is missing from the shadow stack, which only 64-bit programs can have.
  if (calls && arch.word_size == 8) detour.is_ruled_out = has_shadow_stack;
  return detour;
}

}  // namespace pmp
