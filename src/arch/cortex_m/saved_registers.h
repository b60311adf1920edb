#pragma once

#include "arch/arch.h"

namespace pmp {

/// See BareMetalTable::saved_registers.
std::optional<Registers> saved_cortex_m_registers(const Arch& arch, const SwitchedOutTask& task);

}  // namespace pmp
