#pragma once

#include <string>
#include <vector>

namespace pmp {

/// Which process to sample, on this machine or on a board. At most one of `pid`, `name` and `command` is given.
struct TargetChoice {
  int pid = 0;
  std::string name;
  /// A program to start, and its arguments.
  std::vector<std::string> command;
  /// Leave that program running when the run ends.
  bool keep = false;
  bool subprocesses = false;

  bool is_empty() const { return pid == 0 && name.empty() && command.empty(); }
  /// The same choice, once the process is known.
  TargetChoice narrowed_to(int found) const { return {.pid = found, .subprocesses = subprocesses}; }
};

}  // namespace pmp
