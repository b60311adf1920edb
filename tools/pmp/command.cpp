#include "pmp/command.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace pmp {

uint64_t parse_count(const std::string& text, const std::string& option, uint64_t least, uint64_t most) {
  const auto number = parse_integer(text);
  if (!number || *number < least || *number > most) {
    fail<UsageError>("{}: '{}' is not a whole number from {} to {}", option, text, least, with_commas(most));
  }
  return *number;
}

bool Command::was_given(std::string_view option_name) const {
  return std::any_of(options.begin(), options.end(),
                     [&](const Option& each) { return each.given && each.name() == option_name; });
}

Option& Command::option(const std::string& names, const std::string& value, const std::string& help,
                        Option::Setter set) {
  Option& added = options.emplace_back(Option{names, value, help, section_, Option::Takes::one, std::move(set)});
  const bool listed_in_value = contains(value, "|") && std::islower(static_cast<unsigned char>(value[0])) != 0;
  const bool listed_in_help = value == "FORMAT" || value == "CPU";
  if (listed_in_value || listed_in_help) {
    const std::string_view list = std::string_view(help).substr(help.find(':') + 1);
    for (const std::string_view word : listed_in_value ? split(value, '|') : split(list, ','))
      added.choices.emplace_back(trim(word));
  }
  return added;
}

Option& Command::text(const std::string& names, const std::string& value, const std::string& help,
                      std::string& target) {
  return option(names, value, help, [&target](const std::string& given) { target = given; });
}

Option& Command::list(const std::string& names, const std::string& value, const std::string& help,
                      std::vector<std::string>& target) {
  Option& added = option(names, value, help, [&target](const std::string& given) { target.push_back(given); });
  added.takes = names.starts_with('-') ? Option::Takes::list : Option::Takes::many;
  return added;
}

void Command::flag(const std::string& names, const std::string& help, bool& target) {
  option(names, "", help, [&target](const std::string& /*given*/) { target = true; }).takes = Option::Takes::nothing;
}

void Command::duration(const std::string& names, const std::string& help, Nanos& target, bool may_be_zero) {
  Option& added = option(names, "TIME", help, nullptr);
  added.set = [&target, label = added.name(), may_be_zero](const std::string& given) {
    target = parse_duration(given, label);
    if (target == 0 && !may_be_zero) fail<UsageError>("{}: the time must be above 0", label);
  };
}

size_t Command::index_of(const std::string& given, const std::string& words, const std::string& option_name) {
  const std::vector<std::string_view> all = split(words, '|');
  const auto found = std::find(all.begin(), all.end(), given);
  if (found == all.end()) fail<UsageError>("{}: '{}' is not one of {}", option_name, given, words);
  return static_cast<size_t>(found - all.begin());
}

}  // namespace pmp
