#include "symbols/variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "image/dies.h"
#include "symbols/demangle.h"

namespace pmp {
namespace {

std::optional<uint64_t> fixed_address_of(Dwarf_Die variable) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &steps, &count) != 0 || count != 1) {
    return std::nullopt;
  }
  if (steps[0].atom == DW_OP_addr) return steps[0].number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  const bool found = steps[0].atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
                     dwarf_formaddr(&indexed, &address) == 0;
  return found ? std::optional(address) : std::nullopt;
}

/// Such names are kept for the standard libraries.
bool is_reserved(std::string_view name) {
  return name.size() > 1 && name[0] == '_' &&
         (name[1] == '_' || std::isupper(static_cast<unsigned char>(name[1])) != 0);
}

std::optional<Dwarf_Die> member_at(Dwarf_Die type, uint64_t offset) {
  std::optional<Dwarf_Die> found;
  for_each_child(type, [&](Dwarf_Die member) {
    const int tag = dwarf_tag(&member);
    const bool has_place =
        (tag == DW_TAG_member || tag == DW_TAG_inheritance) && dwarf_hasattr(&member, DW_AT_data_member_location) != 0;
    const auto inner = has_place ? type_of(member) : std::nullopt;
    if (inner && offset - offset_of_member(member) < size_of_type(*inner)) found = member;
    return true;
  });
  return found;
}

/// The C libraries' locks are unions, so the path ends there.
std::string path_within(Dwarf_Die variable, uint64_t offset) {
  std::string path;
  std::optional<Dwarf_Die> type = type_of(variable);
  for (int depth = 0; type && depth < kMaxNesting; ++depth) {
    const int tag = dwarf_tag(&*type);
    if (tag == DW_TAG_array_type) {
      type = type_of(*type);
      const uint64_t size = type ? size_of_type(*type) : 0;
      if (size == 0) break;
      path += fmt::format("[{}]", offset / size);
      offset %= size;
      continue;
    }
    const bool has_members = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
    const auto member = has_members ? member_at(*type, offset) : std::nullopt;
    if (!member) break;
    if (const std::string name = text_of(*member, DW_AT_name); !name.empty() && !is_reserved(name)) path += "." + name;
    offset -= offset_of_member(*member);
    type = type_of(*member);
  }
  return path;
}

}  // namespace

Variables::Variables(Module& module) : module_(module) {
  for (const ElfFile* file : {module.debug(), module.binary()}) {
    if (file != nullptr && symbols_.empty()) symbols_ = file->data_symbols();
  }
}

std::optional<Dwarf_Die> Variables::variable_at(uint64_t start) {
  if (!described_) {
    described_.emplace();
    const auto take = [this](Dwarf_Die die) {
      const int tag = dwarf_tag(&die);
      if (const auto address = tag == DW_TAG_variable ? fixed_address_of(die) : std::nullopt)
        described_->emplace(*address, die);
      return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
    };
    Dwarf_CU* unit = nullptr;
    Dwarf_Die die;
    while (module_.dwarf() != nullptr &&
           dwarf_get_units(module_.dwarf(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
      const void* last = nullptr;
      for_each_descendant(die, take, last);
    }
  }
  const auto found = described_->find(start);
  return found == described_->end() ? std::nullopt : std::optional(found->second);
}

std::string Variables::name_at(FileAddress address) {
  const auto symbol =
      std::ranges::find_if(symbols_, [&](const ElfSymbol& each) { return address.value - each.address < each.size; });
  if (symbol == symbols_.end()) return {};
  const uint64_t offset = address.value - symbol->address;
  // GCC numbers the static variables of C functions: lock.0.
  const std::string name = readable_name(symbol->name.substr(0, symbol->name.find('.')));
  if (const auto variable = variable_at(symbol->address)) return name + path_within(*variable, offset);
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

}  // namespace pmp
