#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/catalog.h"

namespace pmp {

/// Tells the user's own functions from library code, by their modules, source files and names. It needs only the
/// catalog, so it works for any recording or import, and with symbols alone. docs/reports.md has the rules.
class OwnCode {
 public:
  /// `patterns` are those of --own-code. Plain ones replace the guess; one that begins with `+` adds to it, and one
  /// that begins with `!` takes away.
  OwnCode(const Catalog& catalog, std::vector<std::string> patterns);

  bool is_own(Id function);
  /// See short_name(). A function of the C library has the name by which programs call it.
  const std::string& short_name_of(Id function) const;
  /// The plain and `+` patterns that match no function of the catalog.
  std::vector<std::string> unmatched_patterns() const;

 private:
  struct Known {
    std::string short_name;
    std::string file;  ///< Where it is declared, or else where its instructions are.
    bool library_function = false;
    std::optional<bool> own;
  };

  void find_files();
  void judge_functions();
  void find_c_library_internals();
  void judge_modules();
  bool is_library_function(Id function, bool in_go) const;
  bool matches(const std::string& pattern, Id function) const;

  const Catalog& catalog_;
  std::vector<std::string> patterns_;
  std::vector<Known> functions_;
  std::vector<bool> own_modules_;
};

}  // namespace pmp
