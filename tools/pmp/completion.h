#pragma once

#include <string>
#include <vector>

#include "pmp/command.h"

// The shells' completion scripts, made from the table of commands.

namespace pmp {

std::string bash_completion(const std::vector<Command>& commands);
std::string zsh_completion(const std::vector<Command>& commands);

}  // namespace pmp
