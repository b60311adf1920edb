#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace pmp {

/// What tells whether a function is still the one that was profiled. Nothing in it depends on where in its file the
/// function is.
struct Fingerprint {
  /// From the function's first line to the last that has code.
  uint32_t lines = 0;
  /// A hash of those lines without comments and spaces. Empty if the source was not at hand as it was compiled.
  std::string source;
  /// The line offsets and columns that have code.
  std::set<std::pair<uint32_t, uint32_t>> places;
};

struct ProfiledFunction {
  std::string name;
  std::string symbol;
  std::string module;
  std::string file;
  uint32_t line = 0;
  uint64_t samples = 0;  ///< In its own code, inlined or not.
  Fingerprint fingerprint;
};

/// Says what a compiler's profile was made from.
struct Manifest {
  struct Module {
    std::string name;
    std::string build_id;
  };

  std::string format;
  std::string sha256;  ///< Of the profile.
  std::string arch;
  std::vector<std::string> notes;
  std::vector<Module> modules;  ///< The one with most samples first.
  double from_seconds = 0;
  double to_seconds = 0;
  uint64_t recorded_samples = 0;
  uint64_t samples = 0;  ///< Those that the profile rests on.
  std::vector<std::string> warnings;
  std::vector<ProfiledFunction> functions;

  static std::string path_for(const std::string& profile_path) { return profile_path + ".manifest.json"; }
  /// Throws FormatError.
  static Manifest parse(ByteView text);
  Bytes text() const;
};

}  // namespace pmp
