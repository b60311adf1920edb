#pragma once

#include "arch/decoder.h"

namespace pmp {

/// With `microcontroller`, Thumb has the system instructions of the M profile.
std::unique_ptr<Decoder> make_arm_decoder(bool microcontroller);

}  // namespace pmp
