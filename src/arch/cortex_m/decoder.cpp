#include "arch/arm/decoder.h"

namespace pmp {

const InstructionSet& instruction_set_cortex_m() {
  static const InstructionSet set = [] {
    InstructionSet thumb = instruction_set_armhf();
    thumb.make_decoder = [] { return make_arm_decoder(true); };
    thumb.plan_detour = nullptr;
    return thumb;
  }();
  return set;
}

}  // namespace pmp
