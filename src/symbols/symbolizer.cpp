#include "symbols/symbolizer.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "base/units.h"
#include "names/short_name.h"
#include "symbols/demangle.h"

namespace pmp {
namespace {

/// These libraries give many functions a second name of equal rank, such as `sinf64` for `sin`.
bool has_many_aliases(std::string_view path) {
  const std::string_view name = base_name(path).substr(0, base_name(path).find_first_of(".-"));
  return name == "libc" || name == "libm" || name == "libpthread" || name == "libuClibc" || name == "ld" ||
         name == "libstdc++" || name == "[vdso]";
}

}  // namespace

void drop_repeated_function(std::vector<SourceFrame>& frames, const SymbolTable::Symbol* symbol) {
  const size_t count = frames.size();
  if (count >= 2 && symbol != nullptr && is_split_part(symbol->name) && frames[count - 2].name == frames.back().name)
    frames.pop_back();
}

Symbolizer::Symbolizer(ModuleRules& rules) : rules_(rules) {
  Module& module = rules.module();
  if (module.debug() != nullptr && module.debug()->has_debug_info() && module.dwarf() != nullptr) {
    dwarf_ = std::make_unique<DwarfIndex>(module.dwarf());
  }
}

std::vector<SourceFrame> Symbolizer::frames_at(FileAddress address) {
  const SymbolTable::Symbol* symbol = rules_.module().symbols().covering(address);
  std::vector<SourceFrame> frames;
  if (dwarf_) frames = dwarf_->frames_at(address, symbol == nullptr ? Range{} : symbol->range);
  if (frames.empty()) frames.emplace_back();
  add_go_lines(address, symbol, frames.back());
  SourceFrame& outer = frames.back();
  // The debug information has a C library's internal name (__GI___libc_malloc), the symbol table the known one.
  // For C++ it is the other way round: an inlined copy and the function itself must get the same name.
  if (symbol != nullptr && (outer.name.empty() || !symbol->name.starts_with("_Z"))) {
    outer.name = readable_name(symbol->name);
  }
  if (symbol != nullptr) outer.symbol = without_clone_suffix(symbol->name);
  if (outer.name.empty()) name_without_symbol(address, outer);
  std::erase_if(frames, [](const SourceFrame& frame) { return frame.name.empty(); });
  drop_repeated_function(frames, symbol);
  if (symbol != nullptr && !frames.empty()) add_merged_names(*symbol, frames.back());
  return frames;
}

/// Nothing tells which of them was called, so the name must not claim one.
void Symbolizer::add_merged_names(const SymbolTable::Symbol& symbol, SourceFrame& frame) {
  std::vector<std::string_view> symbols = rules_.module().symbols().merged_with(symbol);
  if (symbols.empty() || has_many_aliases(rules_.module().path())) return;
  symbols.push_back(symbol.name);
  std::set<std::string> others;
  for (const std::string_view each : symbols) others.insert(short_name(readable_name(each)));
  if (others.size() == 1) return;
  others.erase(short_name(frame.name));
  frame.name = fmt::format("{} [or {}]", short_name(frame.name),
                           others.size() == 1 ? *others.begin() : plural(others.size(), "other"));
}

/// For a stripped program, and for debug information that does not say where functions begin, as before Go 1.20.
void Symbolizer::add_go_lines(FileAddress address, const SymbolTable::Symbol* symbol, SourceFrame& frame) {
  const GoTable& table = rules_.module().go_table();
  if (const auto here = frame.line == 0 ? table.at(address) : std::nullopt) {
    frame.file = here->file;
    frame.line = here->line;
  }
  if (const auto start =
          frame.declared_line == 0 && symbol != nullptr ? table.at({symbol->range.start}) : std::nullopt) {
    frame.declared_file = start->file;
    frame.declared_line = start->start_line;
  }
}

void Symbolizer::name_without_symbol(FileAddress address, SourceFrame& frame) {
  const auto entry = rules_.plt_entry(address);
  if (entry && !entry->second.empty()) {
    frame.name = readable_name(entry->second) + "@plt";
    return;
  }
  const uint64_t start = entry ? entry->first : rules_.function_start(address).value_or(address.value);
  const SymbolTable::Symbol* sizeless = rules_.module().symbols().starting_at({start});
  frame.named = sizeless != nullptr && sizeless->range.empty();
  std::string_view module = base_name(rules_.module().path());
  if (module == "[vdso]") module = "vdso";
  frame.name = frame.named ? readable_name(sizeless->name) : fmt::format("[{}+{:#x}]", module, start);
}

}  // namespace pmp
