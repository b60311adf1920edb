#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>

// Walking the entries of debug information, which may be damaged.

namespace pmp {

constexpr int kMaxNesting = 200;

template <typename Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  const void* previous = nullptr;
  // A damaged sibling pointer can lead backward.
  while (child.addr > previous && visit(child)) {
    previous = child.addr;
    if (dwarf_siblingof(&child, &child) != 0) break;
  }
}

/// Visits what is below `parent`, depth first, and goes into each DIE for which `visit` gives true. DIEs lie in that
/// order, so none before `last` is taken: siblings that are also children would double the work at each level.
template <typename Visit>
void for_each_descendant(Dwarf_Die parent, const Visit& visit, const void*& last, int depth = 0) {
  for_each_child(parent, [&](Dwarf_Die child) {
    if (child.addr <= last) return false;
    last = child.addr;
    if (visit(child) && depth < kMaxNesting) for_each_descendant(child, visit, last, depth + 1);
    return true;
  });
}

inline std::string text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text == nullptr ? "" : text;
}

inline uint32_t number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) == 0 ? static_cast<uint32_t>(number)
                                                                                     : 0;
}

/// The type of a variable, a member, an array or a pointer, without its typedefs and qualifiers.
inline std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) == nullptr) return std::nullopt;
  return dwarf_peel_type(&type, &type) == 0 ? std::optional(type) : std::nullopt;
}

/// 0 if it is not known.
inline uint64_t size_of_type(Dwarf_Die type) {
  Dwarf_Word size = 0;
  return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

/// Of a member or a base class. Before DWARF 4 it was an expression.
inline uint64_t offset_of_member(Dwarf_Die member) {
  Dwarf_Attribute attribute;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_attr(&member, DW_AT_data_member_location, &attribute) == nullptr) return 0;
  return dwarf_getlocation(&attribute, &steps, &count) == 0 && count == 1 ? steps[0].number : 0;
}

}  // namespace pmp
