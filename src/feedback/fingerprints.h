#pragma once

#include <map>
#include <set>

#include "feedback/binary.h"
#include "feedback/manifest.h"

namespace pmp {

/// The functions of one build that have certain names, each once, however many copies of it there are.
class Fingerprints {
 public:
  struct Function {
    std::string symbol;
    std::string path;
    uint32_t line = 0;
    Fingerprint print;  ///< With no `source`.
  };

  /// `binary` has debug information.
  Fingerprints(Binary& binary, const std::set<std::string>& names);

  /// Several, for overloads and for static functions.
  std::vector<const Function*> named(const std::string& name) const;
  /// The hash of a function's first `lines` lines. Empty if its file is missing, or has changed since the build.
  std::string source_of(const Function& function, uint32_t lines);

 private:
  const std::vector<std::string>& lines_of(const std::string& path);

  std::optional<Nanos> built_at_;
  /// By name, path and first line.
  std::map<std::tuple<std::string, std::string, uint32_t>, Function> functions_;
  std::map<std::string, std::vector<std::string>> files_;
};

/// The lines of C or C++ source, without comments and without the spaces outside literals.
std::vector<std::string> essential_lines(std::string_view source);

}  // namespace pmp
