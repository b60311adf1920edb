#include "image/globals.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "image/dies.h"

namespace pmp {
namespace {

/// 0 for a variable that has none, or that the linker has dropped.
Address fixed_address_of(Dwarf_Die variable) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &steps, &count) != 0 || count != 1) {
    return 0;
  }
  if (steps[0].atom == DW_OP_addr) return steps[0].number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  const bool found = steps[0].atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
                     dwarf_formaddr(&indexed, &address) == 0;
  return found ? address : 0;
}

bool is_reserved(std::string_view name) {
  return name.size() > 1 && name[0] == '_' &&
         (name[1] == '_' || std::isupper(static_cast<unsigned char>(name[1])) != 0);
}

int tag_of(Dwarf_Die die) { return dwarf_tag(&die); }

std::optional<DebugType::Member> as_member(Dwarf_Die die) {
  const bool has_place = (tag_of(die) == DW_TAG_member || tag_of(die) == DW_TAG_inheritance) &&
                         dwarf_hasattr(&die, DW_AT_declaration) == 0;
  const auto type = has_place ? type_of(die) : std::nullopt;
  if (!type) return std::nullopt;
  return DebugType::Member{text_of(die, DW_AT_name), offset_of_member(die), DebugType(*type)};
}

}  // namespace

std::string DebugType::name() const { return text_of(die_, DW_AT_name); }
uint64_t DebugType::size() const { return size_of_type(die_); }
bool DebugType::is_array() const { return tag_of(die_) == DW_TAG_array_type; }
bool DebugType::is_pointer() const { return tag_of(die_) == DW_TAG_pointer_type; }

std::optional<DebugType> DebugType::inner() const {
  const auto type = is_array() || is_pointer() ? type_of(die_) : std::nullopt;
  return type ? std::optional(DebugType(*type)) : std::nullopt;
}

uint64_t DebugType::row_size() const {
  uint64_t count = 0;
  for_each_child(die_, [&](Dwarf_Die dimension) {
    count = std::max<uint64_t>(number_of(dimension, DW_AT_count), number_of(dimension, DW_AT_upper_bound) + 1ULL);
    return true;
  });
  const auto element = inner();
  return element ? count * element->size() : 0;
}

std::optional<DebugType::Member> DebugType::direct_member(std::string_view name, int depth) const {
  constexpr int kMostNameless = 3;
  std::optional<Member> found;
  for_each_child(die_, [&](Dwarf_Die child) {
    const auto each = as_member(child);
    if (each && each->name == name) found = each;
    if (each && each->name.empty() && depth < kMostNameless) {
      found = each->type.direct_member(name, depth + 1);
      if (found) found->offset += each->offset;
    }
    return !found;
  });
  return found;
}

std::optional<DebugType::Member> DebugType::member(std::string_view path) const {
  Member reached{std::string(path), 0, *this};
  for (const std::string_view name : split(path, '.')) {
    const auto next = reached.type.direct_member(name, 0);
    if (!next) return std::nullopt;
    reached.offset += next->offset;
    reached.type = next->type;
  }
  return reached;
}

std::optional<DebugType::Member> DebugType::member_at(uint64_t offset) const {
  std::optional<Member> found;
  if (tag_of(die_) != DW_TAG_structure_type && tag_of(die_) != DW_TAG_class_type) return found;
  for_each_child(die_, [&](Dwarf_Die child) {
    const auto each = dwarf_hasattr(&child, DW_AT_data_member_location) != 0 ? as_member(child) : std::nullopt;
    if (each && offset - each->offset < each->type.size()) found = each;
    return true;
  });
  return found;
}

std::vector<Global> Global::parts_at(Address byte) const {
  std::vector<Global> parts{*this};
  while (parts.size() < kMaxNesting) {
    const Global outer = parts.back();
    const uint64_t offset = byte - outer.address;
    if (const auto element = outer.type.is_array() ? outer.type.inner() : std::nullopt) {
      const uint64_t size = element->size();
      if (size == 0) break;
      parts.push_back({fmt::format("{}[{}]", outer.name, offset / size), byte - offset % size, *element});
    } else if (const auto member = outer.type.member_at(offset)) {
      const bool is_shown = !member->name.empty() && !is_reserved(member->name);
      parts.push_back(
          {outer.name + (is_shown ? "." + member->name : ""), outer.address + member->offset, member->type});
    } else {
      break;
    }
  }
  return parts;
}

Globals::Globals(Dwarf* dwarf) {
  const auto take = [this](Dwarf_Die die) {
    const int tag = tag_of(die);
    const Address address = tag == DW_TAG_variable ? fixed_address_of(die) : 0;
    if (const auto type = address != 0 ? type_of(die) : std::nullopt)
      variables_.try_emplace(address, Global{text_of(die, DW_AT_name), address, DebugType(*type)});
    if (tag == DW_TAG_structure_type && dwarf_hasattr(&die, DW_AT_declaration) == 0)
      structures_.try_emplace(text_of(die, DW_AT_name), die);
    return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
  };
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf != nullptr && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    const void* last = nullptr;
    for_each_descendant(die, take, last);
  }
}

const Global* Globals::named(std::string_view name) const {
  const auto found = std::ranges::find_if(variables_, [&](const auto& each) { return each.second.name == name; });
  return found == variables_.end() ? nullptr : &found->second;
}

const Global* Globals::covering(Address address) const {
  const auto after = variables_.upper_bound(address);
  if (after == variables_.begin()) return nullptr;
  const Global& before = std::prev(after)->second;
  return address - before.address < before.type.size() ? &before : nullptr;
}

std::optional<DebugType> Globals::structure(std::string_view name) const {
  const auto found = structures_.find(name);
  return found == structures_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace pmp
