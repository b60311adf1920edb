#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace pmp {

/// A file on the target that describes code, and is not mapped itself: a debug file, or a list of generated code.
struct SideFile {
  std::vector<std::string> paths;  ///< Where it may be, the likeliest first.
  std::string build_id;            ///< Only a file that has one is cached.
  uint64_t start = 0;              ///< The bytes before this are not wanted.
};

/// Gives an invalid descriptor if the file can't be had.
using FetchSideFile = std::function<Fd(const SideFile&)>;

}  // namespace pmp
