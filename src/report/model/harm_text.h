#pragma once

#include <string>

#include "run/harm.h"

namespace pmp {

/// "a stop cut sendfile short in thread net", with no full stop.
std::string describe_harm(const Harm& harm);

}  // namespace pmp
