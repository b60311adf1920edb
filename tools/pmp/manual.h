#pragma once

#include <string>
#include <vector>

#include "pmp/command.h"

namespace pmp {

constexpr std::string_view kWhatPmpIs = "a sampling profiler for machines where the only tool is a debugger stub";

/// In roff, made from the table of commands.
std::string manual_page(const std::vector<Command>& commands);

}  // namespace pmp
