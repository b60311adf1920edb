#pragma once

#include <memory>

#include "capture/target.h"
#include "ptrace/launched_program.h"
#include "run/target_choice.h"

namespace pmp {

struct LocalOptions {
  TargetChoice choice;
  /// If pmp has started the process.
  std::unique_ptr<LaunchedProgram> launched;
};

/// A process on this machine, sampled with ptrace. Throws if it can't be traced.
std::unique_ptr<Target> open_local_target(LocalOptions local, const CaptureOptions& options, CaptureQueue& queue);

}  // namespace pmp
