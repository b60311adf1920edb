#include "arch/aarch64/detour.h"

namespace pmp {

std::optional<Detour> plan_aarch64_detour(const ReplacedInstruction& replaced) {
  const uint64_t word = load_number(replaced.code.data(), 4);
  const auto reg = static_cast<Reg>(word & 31);
  const bool tests_bits = (word & 0x7c000000) == 0x34000000;  // cbz, tbz and their opposites
  if (tests_bits && reg != 31) {
    const uint64_t whole = word >> 31 != 0 ? UINT64_MAX : UINT32_MAX;
    const uint64_t one = uint64_t{1} << ((word >> 26 & 32) | (word >> 19 & 31));
    return replaced.branch_on_bits(reg, (word >> 25 & 1) != 0 ? one : whole, (word >> 24 & 1) != 0);
  }
  const bool loads_literal = (word & 0x3b000000) == 0x18000000;
  const bool plain_blr = (word & 0xfffffc1f) == 0xd63f0000;
  const bool is_adr_or_adrp = (word & 0x1f000000) == 0x10000000;
  if (replaced.instruction.target || plain_blr || is_adr_or_adrp) return replaced.emulated();
  if (loads_literal || replaced.instruction.flow == Instruction::Flow::call) return std::nullopt;
  Detour detour = replaced.copied([moved = Bytes(replaced.bytes()), next = replaced.next()](Address place) {
    constexpr uint32_t kBranch = 0x14000000;
    const int64_t words = static_cast<int64_t>(next - place - 4) / 4;
    if (!fits_in_bits(words, 26)) return Bytes();
    return moved + encode_number(kBranch | (words & 0x3ffffff), 4, ByteOrder::little);
  });
  // Another module's pages may check branch targets where this one's don't.
  detour.same_module_only = true;
  return detour;
}

}  // namespace pmp
