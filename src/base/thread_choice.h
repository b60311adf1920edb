#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

namespace pmp {

/// Whether a thread is among the names and ids in `choice`. An empty choice is all threads, and a name that ends
/// in `*` is all that begin with it.
inline bool is_chosen(const std::vector<std::string>& choice, int tid, std::string_view name) {
  constexpr size_t kLongestName = 15;  // The kernel cuts names short.
  return choice.empty() || std::any_of(choice.begin(), choice.end(), [&](std::string_view wanted) {
           if (wanted.ends_with('*') && name.starts_with(wanted.substr(0, wanted.size() - 1))) return true;
           return wanted == name || wanted.substr(0, kLongestName) == name || parse_integer<int>(wanted) == tid;
         });
}

}  // namespace pmp
