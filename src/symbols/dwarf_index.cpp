#include "symbols/dwarf_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "image/dies.h"
#include "names/rust_symbol.h"
#include "symbols/demangle.h"

namespace pmp {
namespace {

constexpr unsigned kCallDiscriminator = 0x2136;  // DW_AT_GNU_discriminator, which libdw 0.188 lacks.

std::vector<Range> code_of(Dwarf_Die die) {
  std::vector<Range> ranges;
  Dwarf_Addr base = 0;
  Range range;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &range.start, &range.end)) > 0;) {
    // What the linker has dropped is left at address 0.
    if (range.start != 0 && !range.empty()) ranges.push_back(range);
  }
  return ranges;
}

template <typename Item>
class RangeIndex {
 public:
  void add(Dwarf_Die die, const Item& item) {
    for (const Range& range : code_of(die)) entries_.push_back({range, item});
  }

  void sort() {
    std::stable_sort(entries_.begin(), entries_.end(),
                     [](const Entry& a, const Entry& b) { return a.range.start < b.range.start; });
  }

  const Item* find(uint64_t address) const {
    constexpr int kMaxOverlapping = 8;
    auto at = std::partition_point(entries_.begin(), entries_.end(),
                                   [&](const Entry& entry) { return entry.range.start <= address; });
    for (int i = 0; i < kMaxOverlapping && at != entries_.begin(); ++i) {
      if ((--at)->range.contains(address)) return &at->item;
    }
    return nullptr;
  }

 private:
  struct Entry {
    Range range;
    Item item;
  };
  std::vector<Entry> entries_;
};

std::string absolute(Dwarf_Die unit, const char* path) {
  if (path == nullptr) return {};
  const std::string directory = text_of(unit, DW_AT_comp_dir);
  return path[0] == '/' || !directory.starts_with('/') ? path : directory + "/" + path;
}

/// A file number counts in the unit that has the attribute, which with LTO or dwz is not the DIE's own.
std::string file_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &index) != 0 ||
      dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
      dwarf_getsrcfiles(&unit, &files, &count) != 0 || index >= count) {
    return {};
  }
  return absolute(unit, dwarf_filesrc(files, index, nullptr, nullptr));
}

/// The DIE that says in which class or namespace a function is.
Dwarf_Die declaration_of(Dwarf_Die die) {
  constexpr int kMaxHops = 8;
  for (int hops = 0; hops < kMaxHops; ++hops) {
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    if (dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &next) == nullptr &&
        dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &next) == nullptr) {
      break;
    }
    die = next;
  }
  return die;
}

/// The namespaces, classes and functions around a function, outermost first. None in C.
std::vector<Dwarf_Die> scopes_around(Dwarf_Die function) {
  const Dwarf_Die wanted = declaration_of(function);
  Dwarf_Die scope = wanted;
  std::vector<Dwarf_Die> scopes;
  if (dwarf_diecu(&scope, &scope, nullptr, nullptr) == nullptr) return scopes;
  const int language = dwarf_srclang(&scope);
  if (language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
    return scopes;
  for (int depth = 0; depth < kMaxNesting; ++depth) {
    std::optional<Dwarf_Die> inner;
    for_each_child(scope, [&](const Dwarf_Die& child) {
      if (child.addr <= wanted.addr) inner = child;
      return child.addr < wanted.addr;
    });
    if (!inner || inner->addr == wanted.addr) break;
    scope = *inner;
    if (dwarf_tag(&scope) != DW_TAG_lexical_block) scopes.push_back(scope);
  }
  return scopes;
}

/// The place of a lambda's class among those of its function or namespace, in the order of the source, from 1.
size_t lambda_number(Dwarf_Die lambda, Dwarf_Die owner) {
  const auto place_of = [](Dwarf_Die die) {
    return std::tuple(number_of(die, DW_AT_decl_line), number_of(die, DW_AT_decl_column), die.addr);
  };
  const auto place = place_of(lambda);
  size_t number = 1;
  const auto count = [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_structure_type && text_of(child, DW_AT_name).empty() && place_of(child) < place) {
      bool callable = false;
      for_each_child(child, [&](Dwarf_Die member) {
        callable = text_of(member, DW_AT_name).starts_with("operator()");
        return !callable;
      });
      number += callable ? 1 : 0;
    }
    return tag == DW_TAG_lexical_block;
  };
  const void* last = nullptr;
  for_each_descendant(owner, count, last);
  return number;
}

/// "ns::Class::", for the C++ functions that GCC gives no linkage name: static ones and lambdas.
std::string scope_of(std::vector<Dwarf_Die> scopes) {
  std::string prefix;
  for (size_t i = 0; i < scopes.size(); ++i) {
    const int tag = dwarf_tag(&scopes[i]);
    std::string name = text_of(scopes[i], DW_AT_name);
    // A member function that is defined outside its class is not within the class's DIE.
    if (const std::string symbol = text_of(scopes[i], DW_AT_linkage_name);
        tag == DW_TAG_subprogram && symbol.starts_with("_Z")) {
      prefix.clear();
      name = readable_name(symbol);
    } else if (name.empty() && tag == DW_TAG_namespace) {
      name = "(anonymous namespace)";
    } else if (name.empty()) {
      Dwarf_Die owner = scopes[i == 0 ? 0 : i - 1];
      if (i == 0) dwarf_diecu(scopes.data(), &owner, nullptr, nullptr);
      name = "{lambda#" + std::to_string(lambda_number(scopes[i], owner)) + "}";
    }
    prefix.append(name).append("::");
  }
  return prefix;
}

}  // namespace

class DwarfIndex::Units {
 public:
  explicit Units(Dwarf* dwarf) {
    Dwarf_CU* cu = nullptr;
    uint8_t type = 0;
    Dwarf_Die die;
    int status = 0;
    while ((status = dwarf_get_units(dwarf, cu, &cu, nullptr, &type, &die, nullptr)) == 0) {
      if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
      by_address_.add(die, units_.size());
      units_.push_back({cu, die, std::nullopt});
    }
    damaged_ = status < 0;
    by_address_.sort();
  }

  bool damaged() const { return damaged_; }

  std::vector<SourceFrame> frames_at(uint64_t address, Range symbol) {
    const size_t* index = by_address_.find(address);
    if (index == nullptr) return {};
    Unit& unit = units_[*index];
    std::string file;
    int line = 0;
    int column = 0;
    unsigned discriminator = 0;
    Dwarf_Lines* lines = nullptr;
    size_t count = 0;
    damaged_ |= dwarf_getsrclines(&unit.die, &lines, &count) != 0;
    if (Dwarf_Line* row = dwarf_getsrc_die(&unit.die, address)) {
      file = absolute(unit.die, dwarf_linesrc(row, nullptr, nullptr));
      dwarf_lineno(row, &line);
      dwarf_linecol(row, &column);
      dwarf_linediscriminator(row, &discriminator);
    }

    std::vector<Dwarf_Die> chain;
    const Dwarf_Die* function = functions_of(unit).find(address);
    // The assembler describes a Thumb function as starting at its odd address.
    if (function == nullptr && address == symbol.start) function = functions_of(unit).find(address + 1);
    if (function != nullptr) descend(*function, address, chain);
    std::vector<SourceFrame> frames;
    for (auto die = chain.rbegin(); die != chain.rend(); ++die) {
      SourceFrame& frame = frames.emplace_back(describe(*die));
      frame.file = std::exchange(file, file_of(*die, DW_AT_call_file));
      frame.line = static_cast<uint32_t>(std::exchange(line, static_cast<int>(number_of(*die, DW_AT_call_line))));
      frame.column = std::exchange(column, number_of(*die, DW_AT_call_column));
      frame.discriminator = std::exchange(discriminator, number_of(*die, kCallDiscriminator));
    }
    if (frames.empty() && line != 0) frames.push_back({"", "", file, 0, file, static_cast<uint32_t>(line)});
    return frames;
  }

  std::string producer_at(uint64_t address) const {
    const size_t* index = by_address_.find(address);
    return index == nullptr ? "" : text_of(contents_of(units_[*index]), DW_AT_producer);
  }

  std::vector<uint64_t> rows_in(Range range) {
    const size_t* index = by_address_.find(range.start);
    Dwarf_Lines* lines = nullptr;
    size_t count = 0;
    if (index == nullptr || dwarf_getsrclines(&units_[*index].die, &lines, &count) != 0) return {};
    const auto address_of = [&](size_t row) {
      Dwarf_Addr address = 0;
      dwarf_lineaddr(dwarf_onesrcline(lines, row), &address);
      return address;
    };
    size_t row = 0;
    for (size_t step = std::bit_floor(count); step != 0; step /= 2) {
      if (row + step < count && address_of(row + step) <= range.start) row += step;
    }
    std::vector<uint64_t> addresses{range.start};
    for (; row < count && address_of(row) < range.end; ++row) {
      if (address_of(row) > addresses.back()) addresses.push_back(address_of(row));
    }
    return addresses;
  }

  void for_each_instance(const OnInstance& visit) {
    for (const Unit& unit : units_) visit_instances(contents_of(unit), visit);
  }

 private:
  struct Unit {
    Dwarf_CU* cu;
    Dwarf_Die die;
    std::optional<RangeIndex<Dwarf_Die>> functions;
  };

  /// With split DWARF, this opens the .dwo file.
  static Dwarf_Die contents_of(const Unit& unit) {
    Dwarf_Die split{};
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    return split.addr != nullptr ? split : unit.die;
  }

  static bool holds_functions(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_lexical_block || tag == DW_TAG_module;
  }

  void visit_instances(Dwarf_Die parent, const OnInstance& visit) {
    const auto take = [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      const bool inlined = tag == DW_TAG_inlined_subroutine;
      const std::vector<Range> code = inlined || tag == DW_TAG_subprogram ? code_of(child) : std::vector<Range>();
      if (!code.empty()) {
        // All inlined copies share one description.
        Dwarf_Attribute attribute;
        Dwarf_Die origin = child;
        if (inlined) dwarf_formref_die(dwarf_attr(&child, DW_AT_abstract_origin, &attribute), &origin);
        visit(describe(origin), code, inlined);
      }
      return inlined || holds_functions(tag);
    };
    const void* last = nullptr;
    for_each_descendant(parent, take, last);
  }

  static void collect(Dwarf_Die parent, RangeIndex<Dwarf_Die>& functions) {
    const auto take = [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_subprogram) functions.add(child, child);
      return holds_functions(tag);
    };
    const void* last = nullptr;
    for_each_descendant(parent, take, last);
  }

  static const RangeIndex<Dwarf_Die>& functions_of(Unit& unit) {
    if (!unit.functions) {
      collect(contents_of(unit), unit.functions.emplace());
      unit.functions->sort();
    }
    return *unit.functions;
  }

  static void descend(Dwarf_Die scope, uint64_t address, std::vector<Dwarf_Die>& chain) {
    chain.push_back(scope);
    for (int depth = 0; depth < kMaxNesting; ++depth) {
      std::optional<Dwarf_Die> inner;
      for_each_child(scope, [&](Dwarf_Die child) {
        const int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1) {
          inner = child;
        }
        return !inner;
      });
      if (!inner) return;
      scope = *inner;
      if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) chain.push_back(scope);
    }
  }

  const SourceFrame& describe(Dwarf_Die die) {
    const auto [entry, fresh] = described_.try_emplace(die.addr);
    SourceFrame& frame = entry->second;
    if (!fresh) return frame;
    const std::string name = text_of(die, DW_AT_name);
    frame.symbol = text_of(die, DW_AT_linkage_name);
    if (frame.symbol.empty()) frame.symbol = text_of(die, DW_AT_MIPS_linkage_name);
    if (frame.symbol.starts_with("_Z") || is_rust_symbol(frame.symbol)) {
      frame.name = readable_name(frame.symbol);
    } else if (!name.empty()) {
      frame.name = scope_of(scopes_around(die)) + name;
    }
    if (frame.symbol.empty()) frame.symbol = name;
    // GCC gives the place of a lambda to its class, and none to its function.
    if (number_of(die, DW_AT_decl_line) == 0 && name.starts_with("operator()")) {
      if (const std::vector<Dwarf_Die> scopes = scopes_around(die); !scopes.empty()) die = scopes.back();
    }
    frame.declared_file = file_of(die, DW_AT_decl_file);
    frame.declared_line = number_of(die, DW_AT_decl_line);
    return frame;
  }

  std::vector<Unit> units_;
  RangeIndex<size_t> by_address_;
  std::unordered_map<const void*, SourceFrame> described_;
  bool damaged_ = false;
};

DwarfIndex::DwarfIndex(Dwarf* dwarf) : units_(std::make_unique<Units>(dwarf)) {}
DwarfIndex::~DwarfIndex() = default;

std::vector<SourceFrame> DwarfIndex::frames_at(FileAddress address, Range function) {
  return units_->frames_at(address.value, function);
}

std::string DwarfIndex::producer_at(FileAddress address) { return units_->producer_at(address.value); }
std::vector<uint64_t> DwarfIndex::rows_in(Range range) { return units_->rows_in(range); }
void DwarfIndex::for_each_instance(const OnInstance& visit) { units_->for_each_instance(visit); }

bool DwarfIndex::damaged() const { return units_->damaged(); }

}  // namespace pmp
