#include "run/facts.h"

#include <algorithm>

namespace pmp {

std::vector<std::string> Facts::list(std::string_view key) const {
  const std::string lines = text(key);
  const std::vector<std::string_view> items = split(lines, '\n');
  return {items.begin(), items.end()};
}

void Facts::add(std::string_view key, int64_t amount) {
  int64_t sum = 0;
  if (__builtin_add_overflow(number(key), amount, &sum)) sum = amount > 0 ? INT64_MAX : INT64_MIN;
  set(key, sum);
}

void Facts::include(std::string_view key, std::string_view item) {
  constexpr size_t kLongestList = 20;
  std::vector<std::string> items = list(key);
  const std::string line = printable(item);
  if (items.size() == kLongestList || std::find(items.begin(), items.end(), line) != items.end()) return;
  items.push_back(line);
  set(key, join(items, "\n"));
}

void Facts::widen(std::string_view low, std::string_view high, int64_t value) {
  if (!has(low) || value < number(low)) set(low, value);
  if (!has(high) || value > number(high)) set(high, value);
}

}  // namespace pmp
