#include "arch/arm/detour.h"

#include "arch/disassembler.h"
#include "base/text.h"

namespace pmp {

std::optional<Detour> plan_arm_detour(const ReplacedInstruction& replaced) {
  const Arch& arch = replaced.arch;
  const Instruction& instruction = replaced.instruction;
  const Address address = arch.untagged(replaced.pointer);
  const bool thumb = address != replaced.pointer;
  const uint64_t word = arch.load(replaced.bytes());
  if (instruction.if_then != 0) return std::nullopt;
  const bool is_cbz_or_cbnz = thumb && instruction.size == 2 && (word & 0xf500) == 0xb100;
  if (is_cbz_or_cbnz) return replaced.branch_on_bits(word & 7, UINT32_MAX, (word & 0x800) != 0);
  Disassembler disassembler(CS_ARCH_ARM, thumb ? CS_MODE_THUMB : CS_MODE_ARM);
  const cs_insn* insn = disassembler.decode(replaced.code, address);
  if (insn == nullptr) return std::nullopt;
  // A return names the pc, but only to write it.
  const bool reads_pc =
      insn->id == ARM_INS_ADR || (instruction.flow != Instruction::Flow::ret && contains(insn->op_str, "pc"));
  Bytes moved(replaced.bytes());
  Bytes literal;
  if (reads_pc && (insn->id == ARM_INS_VLDR || (thumb && insn->id == ARM_INS_LDRD))) {
    // The literal goes along, 12 bytes into the copy.
    const uint64_t offset = instruction.data.start - address;
    if (instruction.data.empty() || offset >= replaced.code.size() || replaced.code.size() - offset < 8) {
      return std::nullopt;
    }
    literal = replaced.code.substr(offset, instruction.data.size());
    moved[thumb ? 2 : 0] = thumb ? 2 : 1;
  } else if (reads_pc || instruction.target || instruction.flow == Instruction::Flow::call) {
    return replaced.emulated();
  }
  if (moved.size() == 2) moved += arch.encode(0xbf00, 2);  // nop
  const Bytes load_pc = arch.encode(thumb ? 0xf000f8df : 0xe51ff004, 4);
  return replaced.copied(
      [code = moved + load_pc + arch.encode(replaced.next(), 4) + literal](Address /*place*/) { return code; });
}

}  // namespace pmp
