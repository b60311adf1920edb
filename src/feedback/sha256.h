#pragma once

#include <string>

#include "base/bytes.h"

namespace pmp {

/// In hex, as sha256sum prints it.
std::string sha256_of(ByteView data);

}  // namespace pmp
