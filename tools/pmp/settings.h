#pragma once

#include "pmp/command.h"

namespace pmp {

/// Sets those of a command's options that were not given from pmp.conf: the nearest one in the current directory or
/// above it, or else the user's. Throws UsageError.
void apply_settings(Command& command);

}  // namespace pmp
