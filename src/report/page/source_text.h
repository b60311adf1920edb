#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace pmp {

struct SourceText {
  std::map<uint32_t, std::string> lines;  ///< Printable, by number.
  int64_t modified = 0;                   ///< In Unix time.
};

/// Reads the wanted lines of a source file: from one of `directories`, by the longest end of `path` that is there, or
/// else from `path` itself.
///
/// The path comes from a profile, and the text goes into a page that may be passed on. So only files that are named
/// like source code are read.
std::optional<SourceText> read_source(const std::string& path, const std::set<uint32_t>& wanted,
                                      const std::vector<std::string>& directories);

}  // namespace pmp
