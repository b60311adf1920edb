#pragma once

#include "feedback/counts.h"
#include "feedback/manifest.h"
#include "report/checks/warnings.h"
#include "report/model/summary.h"

namespace pmp {

struct CompilerProfile {
  Bytes content;
  Manifest manifest;
  std::vector<Warning> warnings;
};

/// Of the program, or of the modules that the view includes by name. Throws if the recording is unfit for a compiler.
CompilerProfile make_compiler_profile(const Summary& summary, Compiler compiler, const SearchPaths& paths);

}  // namespace pmp
