#pragma once

#include "arch/detour.h"

namespace pmp {

std::optional<Detour> plan_aarch64_detour(const ReplacedInstruction& replaced);

}  // namespace pmp
