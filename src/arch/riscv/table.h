#pragma once

#include "arch/registers.h"

namespace pmp {

/// RISC-V's x0 holds nothing, so its number stands for mepc: where a trap returns to.
constexpr Reg kRiscvTrapPc = 0;

}  // namespace pmp
