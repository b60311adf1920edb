#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace pmp {

/// The kind of a warning. All are in codes.h.
struct WarningCode {
  constexpr explicit WarningCode(std::string_view code_name) : name(code_name) {}
  bool operator==(const WarningCode&) const = default;

  std::string_view name;  ///< For display.
};

struct Warning {
  WarningCode code;
  std::string message;  ///< What was seen, and what to do about it.

  bool is_one_of(std::initializer_list<WarningCode> codes) const {
    return std::find(codes.begin(), codes.end(), code) != codes.end();
  }
};

}  // namespace pmp
