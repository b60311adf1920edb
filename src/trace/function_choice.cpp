#include "trace/function_choice.h"

#include <elf.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/listing.h"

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
    if (!contains(symbol.name, ".part.") && !contains(symbol.name, ".cold"))
      whole.insert(without_clone_suffix(symbol.name));
  }
  std::vector<std::map<const SymbolTable::Symbol*, bool>> found(patterns.size());
  for (const ElfSymbol& symbol : symbols) {
    const std::string_view plain = without_clone_suffix(symbol.name);
    // A function jumps to its cold part, and calls its split-off part, so those would count twice.
    if (symbol.untyped || contains(symbol.name, "$plt") || contains(symbol.name, ".cold") ||
        (contains(symbol.name, ".part.") && whole.contains(plain)))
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

bool jumps_to_own_start(Code& code, const SymbolTable::Symbol& function) {
  const std::vector<ListedInstruction> listing = list_instructions(code, function);
  return std::any_of(listing.begin(), listing.end(), [&](const ListedInstruction& each) {
    return each.instruction.flow == Instruction::Flow::jump && each.instruction.target == listing[0].address;
  });
}

bool is_instruction_after_call(ModuleRules& rules, CodePointer return_address) {
  Code& code = rules.code();
  const uint64_t address = code.arch().untagged(return_address);
  const auto call = code.call_before(return_address);
  if (!call || code.bytes_at(address).empty() || rules.module().symbols().starting_at({address}) != nullptr)
    return false;
  const SymbolTable::Symbol* caller = rules.module().symbols().covering({address - 1});
  if (caller != nullptr && !caller->range.contains(address)) return false;
  if (!code.arch().has_thumb()) return true;
  // ARM keeps constants among its code. Whatever could be a load of one counts, which errs on the safe side.
  constexpr uint64_t kReach = 4096;
  const uint64_t step = address == return_address ? 4 : 2;
  const Range near{std::max(address - std::min(address, kReach), caller == nullptr ? 0 : caller->range.start),
                   std::min(address + kReach, caller == nullptr ? UINT64_MAX : caller->range.end)};
  for (uint64_t at = near.start; at < near.end; at += step) {
    const Instruction* load = code.at(at | (return_address & 1));
    if (load != nullptr && load->flow != Instruction::Flow::table && load->data.contains(address)) return false;
  }
  const auto callee = code.call_target(*call);
  return !callee || code.returns(*callee);
}

}  // namespace pmp
