#pragma once

#include <string>

// The agent leaves no file on the board.

namespace pmp::agent {

/// Unlinks the agent's file if pmp has uploaded it, and gives its directory.
std::string remove_own_file();

/// Removes the uploads that were cut off or never ran, from `directory` and the usual ones.
void remove_stale_uploads(const std::string& directory);

}  // namespace pmp::agent
