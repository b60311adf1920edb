#pragma once

#include <functional>
#include <memory>

#include "capture/target.h"
#include "ptrace/launched_program.h"
#include "run/target_choice.h"

namespace pmp {

struct LocalOptions {
  TargetChoice choice;
  /// If pmp has started the process.
  std::unique_ptr<LaunchedProgram> launched;
  /// Ends the wait for a process to appear.
  std::function<bool()> is_cancelled = [] { return false; };
  /// In the agent: gdbserver's id.
  int stub = 0;
};

/// Processes on this machine, sampled with ptrace. Throws if the chosen one can't be traced.
std::unique_ptr<Target> open_local_target(LocalOptions local, const CaptureOptions& options, CaptureQueue& queue);

}  // namespace pmp
