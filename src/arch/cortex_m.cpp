#include "arch/cortex_m.h"

namespace pmp::cortex_m {

bool unstack(uint64_t exc_return, Address start, const std::function<std::optional<uint64_t>(Address)>& word,
             Registers& registers) {
  constexpr std::array<Reg, 6> kStacked{0, 1, 2, 3, 12, 14};
  constexpr Reg kSp = 13;
  constexpr uint64_t kCalleeState = 0x28;
  constexpr uint64_t kBasicFrame = 0x20;
  constexpr uint64_t kExtendedFrame = 0x68;
  // ARMv8-M puts a signature, a spare word and r4 to r11 first when it leaves secure code.
  const bool with_callee_state = (exc_return & 0x20) == 0;
  const Address frame = start + (with_callee_state ? kCalleeState : 0);
  const auto pc = word(frame + 24);
  const auto xpsr = word(frame + 28);
  if (!pc || !xpsr || (*xpsr & kThumbBit) == 0) return false;
  for (Reg reg = 4; with_callee_state && reg <= 11; ++reg) {
    if (const auto value = word(start + 4 * (reg - 2))) registers.set(reg, *value);
  }
  for (size_t i = 0; i < kStacked.size(); ++i) {
    if (const auto value = word(frame + 4 * i)) registers.set(kStacked[i], *value);
  }
  const bool with_floating_point = (exc_return & 0x10) == 0;
  const bool realigned = (*xpsr & 0x200) != 0;
  registers.set(kSp, frame + (with_floating_point ? kExtendedFrame : kBasicFrame) + (realigned ? 4 : 0));
  registers.pc = *pc;
  registers.exception = exception_in(*xpsr);
  return true;
}

}  // namespace pmp::cortex_m
