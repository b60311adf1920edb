#include "image/symbol_table.h"

#include <algorithm>
#include <tuple>

namespace pmp {
namespace {

bool is_obsolete(std::string_view name) {
  return name == "cfree" || name == "bcmp" || name == "index" || name == "rindex" || name == "gsignal" ||
         name == "strtoq";
}

/// Orders aliases so that the one people know comes first: `pow` before `__pow`, `powf64` and `powl`.
auto familiarity(const ElfSymbol& symbol) {
  const size_t underscores = symbol.name.starts_with("_Z") ? 0 : symbol.name.find_first_not_of('_');
  return std::tuple(symbol.untyped, is_obsolete(symbol.name), underscores, symbol.local, symbol.name.size(),
                    symbol.name);
}

/// A C library's second names for a function are weak, or begin with an underscore.
bool may_be_function_of_its_own(const ElfSymbol& symbol) {
  if (symbol.untyped || symbol.size == 0) return false;
  if (symbol.name.starts_with("_Z") || symbol.name.starts_with("_R")) return true;
  return !symbol.weak && !symbol.name.starts_with('_') && !is_obsolete(symbol.name);
}

}  // namespace

SymbolTable::SymbolTable(std::vector<ElfSymbol> symbols, const Arch& arch, const std::vector<Range>& code) {
  std::sort(symbols.begin(), symbols.end(), [&](const ElfSymbol& a, const ElfSymbol& b) {
    const uint64_t first = arch.untagged(a.address);
    const uint64_t second = arch.untagged(b.address);
    return first != second ? first < second : familiarity(a) < familiarity(b);
  });
  for (const ElfSymbol& symbol : symbols) {
    const uint64_t start = arch.untagged(symbol.address);
    if (std::none_of(code.begin(), code.end(), [&](const Range& range) { return range.contains(start); })) continue;
    if (!symbols_.empty() && symbols_.back().range.start == start) {
      symbols_.back().range.end = std::max(symbols_.back().range.end, start + symbol.size);
      if (may_be_function_of_its_own(symbol) && symbol.name != symbols_.back().name)
        merged_.emplace(start, symbol.name);
    } else if (symbol.size != 0 || symbols_.empty() || !symbols_.back().range.contains(start)) {
      // A label does not say which instruction set its code is in, so where there are two it can't start a function.
      if (symbol.untyped && arch.mode_bit != 0) continue;
      symbols_.push_back({{start, start + symbol.size}, start != symbol.address, symbol.name});
    }
  }
}

std::vector<std::string_view> SymbolTable::merged_with(const Symbol& symbol) const {
  std::vector<std::string_view> names;
  for (auto [at, end] = merged_.equal_range(symbol.range.start); at != end; ++at) names.push_back(at->second);
  return names;
}

const SymbolTable::Symbol* SymbolTable::covering(FileAddress address) const {
  constexpr int kMaxNested = 4;  // Assembly code has entry points within other functions.
  auto at = std::partition_point(symbols_.begin(), symbols_.end(),
                                 [&](const Symbol& symbol) { return symbol.range.start <= address.value; });
  for (int i = 0; i < kMaxNested && at != symbols_.begin(); ++i) {
    if ((--at)->range.contains(address.value)) return &*at;
  }
  return nullptr;
}

const SymbolTable::Symbol* SymbolTable::starting_at(FileAddress address) const {
  const auto at = std::partition_point(symbols_.begin(), symbols_.end(),
                                       [&](const Symbol& symbol) { return symbol.range.start < address.value; });
  return at != symbols_.end() && at->range.start == address.value ? &*at : nullptr;
}

}  // namespace pmp
