#pragma once

#include "arch/detour.h"

namespace pmp {

std::optional<Detour> plan_x86_detour(const ReplacedInstruction& replaced);

}  // namespace pmp
