#pragma once

#include "pmp/options.h"

namespace pmp {

constexpr std::string_view kAddressHelp = "HOST:PORT, a socket, /dev/ttyUSB0, ssh://user@board or '| command'";

/// --stop and --no-halt.
void add_stop_options(Command& command, Arguments& arguments);

}  // namespace pmp
