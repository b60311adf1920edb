#include "run/harm.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace pmp {

std::string Harm::encode() const { return printable(fmt::format("{}|{}|{}|{}", count, name_of(effect), call, thread)); }

std::optional<Harm> Harm::decode(std::string_view line) {
  const auto [number, after_count] = cut(line, '|');
  const auto [effect_name, after_effect] = cut(after_count, '|');
  const auto [call_name, thread_name] = cut(after_effect, '|');
  constexpr auto kNames = names_of(Effect());
  const auto* const name = std::ranges::find(kNames, effect_name);
  const auto times = parse_integer(number);
  if (!times || name == kNames.end()) return std::nullopt;
  return Harm{printable(thread_name), printable(call_name), static_cast<Effect>(name - kNames.begin()), *times};
}

}  // namespace pmp
