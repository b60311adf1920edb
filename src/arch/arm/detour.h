#pragma once

#include "arch/detour.h"

namespace pmp {

std::optional<Detour> plan_arm_detour(const ReplacedInstruction& replaced);

}  // namespace pmp
