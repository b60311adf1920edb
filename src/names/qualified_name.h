#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmp {

/// What stands between two `::` in the name of a C++ or Rust function or type.
struct NamePart {
  std::string word;                         ///< "vector", "operator[]", "{lambda#1}"
  std::vector<std::string_view> arguments;  ///< Of its template.
  std::string_view suffix;                  ///< What follows those and the parameters, such as " const*".
};

/// Outermost first, without what no programmer writes: anonymous and inline namespaces, ABI tags, and Rust's
/// `<Type as Trait>` around a type. Empty if the brackets don't match. The views point into `name`.
std::vector<NamePart> parse_qualified_name(std::string_view name);

/// Cuts at each `separator` that is outside all brackets. Empty if the brackets don't match.
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator);

}  // namespace pmp
