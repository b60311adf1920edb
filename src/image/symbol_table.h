#pragma once

#include <map>
#include <vector>

#include "image/elf_file.h"

namespace pmp {

/// A module's functions by address, with one name for each.
class SymbolTable {
 public:
  struct Symbol {
    Range range;  ///< Empty where the symbol has no size.
    bool thumb = false;
    std::string_view name;

    /// Its start, with the Thumb bit.
    uint64_t pointer() const { return range.start | (thumb ? 1 : 0); }
  };

  SymbolTable() = default;
  SymbolTable(std::vector<ElfSymbol> symbols, const Arch& arch, const std::vector<Range>& code);

  /// The symbol whose stated size covers `address`. A neighbour is never taken instead.
  const Symbol* covering(FileAddress address) const;
  const Symbol* starting_at(FileAddress address) const;
  const std::vector<Symbol>& all() const { return symbols_; }
  /// The other functions that a compiler or a linker may have merged with this one, as their code was the same.
  std::vector<std::string_view> merged_with(const Symbol& symbol) const;

 private:
  std::multimap<uint64_t, std::string_view> merged_;
  std::vector<Symbol> symbols_;
};

}  // namespace pmp
