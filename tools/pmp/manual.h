#pragma once

#include <string>
#include <vector>

#include "pmp/command.h"

// What is installed beside the program, made from its own table of commands.

namespace pmp {

std::string manual_page(const std::vector<Command>& commands);
std::string bash_completion(const std::vector<Command>& commands);
std::string zsh_completion(const std::vector<Command>& commands);

}  // namespace pmp
