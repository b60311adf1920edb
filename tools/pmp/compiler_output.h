#pragma once

#include "image/module_finder.h"
#include "report/formats/profile_formats.h"

namespace pmp {

/// Writes a profile for a compiler, llvm-sample or afdo, and its manifest. Throws, with no file written, if the
/// recording is unfit for that.
void write_compiler_profile(const std::string& path, const Format& format, Report& report, const SearchPaths& paths);

}  // namespace pmp
