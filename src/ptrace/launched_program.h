#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/child.h"
#include "ptrace/wait_status.h"

namespace pmp {

/// The user's program, started by pmp. Unless it is to be kept, it does not outlive this object.
class LaunchedProgram {
 public:
  enum class Start : uint8_t {
    at_once,
    when_traced,  ///< It waits for start_traced().
  };

  struct Options {
    bool keep = false;
    /// Send its standard output to our standard error, so that ours can be parsed.
    bool divert_output = false;
    Start start = Start::at_once;
  };

  /// Throws if it can't be started. With Start::at_once, returns when its first instruction is about to run.
  LaunchedProgram(const std::vector<std::string>& command, Options options);

  int pid() const { return child_.pid(); }
  void leave_running() { child_.leave_running(); }

  /// Makes the calling thread its tracer, with Tracee::Follow::new_tasks, and lets it exec. It then stops before its
  /// first instruction, with WaitStatus::Kind::exec. Throws if it may not be traced.
  void start_traced();
  /// For a tracer that has seen it end before that stop: throws, with the cause and the cure.
  [[noreturn]] void fail_to_start(WaitStatus end);

  /// The wait status, if it ends within `patience_ms` and no tracer has collected it.
  std::optional<int> collect(int patience_ms);

 private:
  void check_exec();

  std::string name_;
  Child child_;
};

}  // namespace pmp
