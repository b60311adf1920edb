#include "arch/decoder.h"

#include "base/error.h"

namespace pmp {

const InstructionSet& instruction_set_of(const Arch& arch) {
#define PMP_TRY_CPU(cpu) \
  if (arch.name == arch_##cpu().name) return instruction_set_##cpu();
  PMP_FOR_EACH_CPU(PMP_TRY_CPU)
#undef PMP_TRY_CPU
  fail("{} is missing from the list in arch/cpus.h", arch.name);
}

}  // namespace pmp
