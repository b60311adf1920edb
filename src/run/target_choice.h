#pragma once

#include <string>
#include <vector>

namespace pmp {

/// Which processes to sample, on this machine or on a board. At most one of `pid`, `name`, `command` and `all` is
/// given.
struct TargetChoice {
  int pid = 0;
  std::string name;
  /// A program to start, and its arguments.
  std::vector<std::string> command;
  /// Leave that program running when the run ends.
  bool keep = false;
  bool subprocesses = false;
  /// Wait for a process with that name to appear.
  bool wait = false;
  /// Every process of the machine.
  bool all = false;

  bool is_empty() const { return pid == 0 && name.empty() && command.empty() && !all; }
  /// The error when the user ends the wait.
  std::string describe_cancelled_wait() const { return "interrupted before a process named '" + name + "' appeared"; }
  /// The same choice, once the process is known.
  TargetChoice narrowed_to(int found) const {
    return {.pid = all ? 0 : found, .subprocesses = subprocesses, .all = all};
  }
};

}  // namespace pmp
