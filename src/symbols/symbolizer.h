#pragma once

#include <memory>
#include <vector>

#include "symbols/dwarf_index.h"
#include "unwind/module_rules.h"

namespace pmp {

/// GCC describes the split-off part of a function as that function inlined into itself. `symbol` may be null.
void drop_repeated_function(std::vector<SourceFrame>& frames, const SymbolTable::Symbol* symbol);

/// Names the addresses of one module.
class Symbolizer {
 public:
  explicit Symbolizer(ModuleRules& rules);

  /// Innermost first, and never empty. A function with no name is called `[module+0xSTART]`.
  std::vector<SourceFrame> frames_at(FileAddress address);
  /// Null without debug information.
  DwarfIndex* dwarf() const { return dwarf_.get(); }
  bool damaged() const { return rules_.module().damaged() || (dwarf_ && dwarf_->damaged()); }

 private:
  void add_go_lines(FileAddress address, const SymbolTable::Symbol* symbol, SourceFrame& frame);
  void add_merged_names(const SymbolTable::Symbol& symbol, SourceFrame& frame);
  void name_without_symbol(FileAddress address, SourceFrame& frame);

  ModuleRules& rules_;
  std::unique_ptr<DwarfIndex> dwarf_;
};

}  // namespace pmp
