#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "image/module_finder.h"
#include "profile/catalog.h"
#include "symbols/symbolizer.h"

namespace pmp {

/// A program or a library on this machine, opened for its code and its line tables.
class Binary {
 public:
  /// The build that a recording was made of. Null if it can't be found.
  static std::unique_ptr<Binary> of_recording(const Catalog::Module& module, const Arch& arch,
                                              const SearchPaths& paths);
  /// `paths.exe`, which has been checked.
  static std::unique_ptr<Binary> given(const SearchPaths& paths);

  explicit Binary(std::unique_ptr<Module> module);

  Module& module() const { return *module_; }
  Code& code() { return rules_.code(); }
  /// Null without debug information.
  DwarfIndex* dwarf() const { return symbolizer_.dwarf(); }
  /// Innermost first, with the symbols that the compiler knows the functions by. Empty where there are no lines.
  std::vector<SourceFrame> frames_at(uint64_t address);
  /// The function that a call or a jump to `target` enters; empty if it enters none.
  std::string symbol_entered_at(CodePointer target);
  /// When it was linked, as far as its file tells. Nothing for a copy from the cache.
  std::optional<Nanos> built_at() const { return built_at_; }

 private:
  std::unique_ptr<Module> module_;
  ModuleRules rules_;
  Symbolizer symbolizer_;
  std::optional<Nanos> built_at_;
};

/// Nothing if there is no such regular file.
std::optional<Nanos> modified_at(const std::string& path);

}  // namespace pmp
