#include "trace/function_choice.h"

#include <elf.h>
#include <fnmatch.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "symbols/demangle.h"

namespace pmp {
namespace {

bool fits_wildcards(const std::string& pattern, std::string_view text) {
  return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

template <typename Symbol>
void add_resolvers(ByteView table, std::set<uint64_t>& addresses) {
  for (; table.size() >= sizeof(Symbol); table.remove_prefix(sizeof(Symbol))) {
    Symbol symbol;
    std::memcpy(&symbol, table.data(), sizeof symbol);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) addresses.insert(symbol.st_value);
  }
}

}  // namespace

FunctionPattern::FunctionPattern(std::string text)
    : text_(std::move(text)), name_(cut(text_, '@').first), module_(cut(text_, '@').second) {
  if (name_.empty() || text_.ends_with('@'))
    fail<UsageError>("-e: '{}' names no function; write NAME, 'parse_*' or NAME@libfoo.so", text_);
}

bool FunctionPattern::admits_module(std::string_view file_name) const {
  return module_.empty() || fits_wildcards(module_, file_name) || fits_wildcards(module_ + ".*", file_name);
}

bool FunctionPattern::matches(std::string_view name, std::string_view symbol) const {
  if (fits_wildcards(name_, name) || fits_wildcards(name_, symbol)) return true;
  if (name.find_first_of(":<") == std::string_view::npos) return false;
  std::string plain;
  int depth = 0;
  for (const char letter : name) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) plain += letter;
    depth -= letter == '>' && depth > 0 ? 1 : 0;
  }
  return fits_wildcards(name_, plain) || fits_wildcards("*::" + name_, plain);
}

std::vector<std::vector<FunctionEntry>> find_entries(Module& module,
                                                     const std::vector<const FunctionPattern*>& patterns) {
  const Arch& arch = *module.binary()->head().arch;
  std::set<uint64_t> resolvers;
  // The symbol table keeps one name for each address, and the user may know another.
  std::vector<ElfSymbol> symbols;
  for (const ElfFile* file : std::set<const ElfFile*>{module.binary(), module.debug()}) {
    const std::vector<ElfSymbol> more = file->functions();
    symbols.insert(symbols.end(), more.begin(), more.end());
    for (const char* table : {".dynsym", ".symtab"})
      (arch.word_size == 8 ? add_resolvers<Elf64_Sym> : add_resolvers<Elf32_Sym>)(file->section(table), resolvers);
  }
  std::set<std::string_view> whole;
  for (const ElfSymbol& symbol : symbols) {
    if (!is_part(symbol.name)) whole.insert(without_clone_suffix(symbol.name));
  }
  std::vector<std::map<const SymbolTable::Symbol*, bool>> found(patterns.size());
  for (const ElfSymbol& symbol : symbols) {
    const std::string_view plain = without_clone_suffix(symbol.name);
    // A function jumps to its cold part, and calls its split-off part, so those would count twice.
    if (symbol.untyped || contains(symbol.name, "$plt") || is_cold_part(symbol.name) ||
        (is_split_part(symbol.name) && whole.contains(plain)))
      continue;
    const SymbolTable::Symbol* known = module.symbols().starting_at({arch.untagged(symbol.address)});
    const std::string name = readable_name(symbol.name);
    for (size_t i = 0; known != nullptr && i < patterns.size(); ++i) {
      if (patterns[i]->matches(name, plain)) found[i][known] = resolvers.contains(symbol.address);
    }
  }
  std::vector<std::vector<FunctionEntry>> entries(patterns.size());
  for (size_t i = 0; i < patterns.size(); ++i) {
    for (const auto& [symbol, is_resolver] : found[i]) entries[i].push_back({symbol, is_resolver});
  }
  return entries;
}

}  // namespace pmp
