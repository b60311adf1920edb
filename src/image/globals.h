#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"

// Global variables and their types, from debug information. All of it is valid while that stays open.

namespace pmp {

/// A type without its typedefs and qualifiers.
class DebugType {
 public:
  struct Member;

  explicit DebugType(Dwarf_Die die) : die_(die) {}

  std::string name() const;
  /// 0 if it is not known.
  uint64_t size() const;
  bool is_array() const;
  bool is_pointer() const;
  /// An array's element, or what a pointer points to.
  std::optional<DebugType> inner() const;
  /// Of an array: the bytes in its last dimension.
  uint64_t row_size() const;
  /// By a path such as "base.timeout". The members of nameless unions and structures count as its own.
  std::optional<Member> member(std::string_view path) const;
  /// The member or base class that has this byte. Nothing for a union.
  std::optional<Member> member_at(uint64_t offset) const;

 private:
  std::optional<Member> direct_member(std::string_view name, int depth) const;

  Dwarf_Die die_;
};

struct DebugType::Member {
  std::string name;
  uint64_t offset = 0;
  DebugType type;
};

/// A variable, or a part of one.
struct Global {
  std::string name;
  Address address = 0;
  DebugType type;

  /// Itself, and then ever smaller members and elements that have `byte`. Each is named as in the source,
  /// "slots[3].lock", but for the members whose names are kept for the standard libraries.
  std::vector<Global> parts_at(Address byte) const;
};

class Globals {
 public:
  /// `dwarf` may be null.
  explicit Globals(Dwarf* dwarf);

  const std::map<Address, Global>& all() const { return variables_; }
  const Global* named(std::string_view name) const;
  const Global* covering(Address address) const;
  std::optional<DebugType> structure(std::string_view name) const;

 private:
  std::map<Address, Global> variables_;
  std::map<std::string, DebugType, std::less<>> structures_;
};

}  // namespace pmp
