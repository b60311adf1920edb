#pragma once

#include <string>
#include <vector>

#include "image/module.h"

namespace pmp {

/// NAME or NAME@MODULE, both with shell wildcards.
class FunctionPattern {
 public:
  /// Throws UsageError.
  explicit FunctionPattern(std::string text);

  const std::string& text() const { return text_; }
  bool names_module() const { return !module_.empty(); }
  bool admits_module(std::string_view file_name) const;
  /// `name` is as reports show it. Its namespaces and its template arguments may be left out of the pattern.
  bool matches(std::string_view name, std::string_view symbol) const;

 private:
  std::string text_;
  std::string name_;
  std::string module_;
};

/// A place at which calls enter a function. One that the compiler has specialised has several.
struct FunctionEntry {
  const SymbolTable::Symbol* symbol = nullptr;
  /// Only chooses, at load time, the code that is really called.
  bool is_resolver = false;
};

/// For each pattern, what it matches in the module.
std::vector<std::vector<FunctionEntry>> find_entries(Module& module,
                                                     const std::vector<const FunctionPattern*>& patterns);

}  // namespace pmp
