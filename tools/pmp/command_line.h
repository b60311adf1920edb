#pragma once

#include <vector>

#include "pmp/command.h"

namespace pmp {

/// Sets the options of the command that is asked for, and gives it. Null if the command line asked for help, which
/// has then been printed. Throws UsageError.
const Command* parse_command_line(std::vector<Command>& commands, int argc, char** argv);

}  // namespace pmp
