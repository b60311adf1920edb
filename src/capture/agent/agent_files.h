#pragma once

#include <string>

#include "arch/arch.h"

// The agents that pmp carries: one static program for each CPU.

namespace pmp::agent {

/// Beside the program in the build directory, and under lib/pmp once it is installed. PMP_AGENTS names another place.
std::string agent_directory();
/// The names of the CPUs for which there is one.
std::vector<std::string> carried_agents();
/// Throws, with the cure, if there is none for this CPU.
Bytes read_agent(const Arch& arch);

}  // namespace pmp::agent
