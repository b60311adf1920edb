#pragma once

#include <fmt/format.h>

#include <string>

#include "base/text.h"

// For JSON that has an entry for each sample, and so is too large to build as a document first.

namespace pmp {

/// A string that is safe within HTML too: no `<` can end a script or begin a comment.
inline std::string json_string(std::string_view text) {
  const auto escape = [](char byte) { return byte == '<' ? std::string("\\u003c") : std::string{'\\', byte}; };
  return '"' + escape_each(printable(text), "\"\\<", escape) + '"';
}

/// An array of what `write` makes of each item.
template <typename Items, typename Write>
std::string json_array(const Items& items, const Write& write) {
  std::string text = "[";
  for (const auto& item : items)
    fmt::format_to(std::back_inserter(text), "{}{}", text.size() > 1 ? "," : "", write(item));
  return text + ']';
}

inline std::string json_strings(const std::vector<std::string>& texts) { return json_array(texts, json_string); }

}  // namespace pmp
