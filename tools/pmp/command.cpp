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

std::vector<std::string> Option::dashed_names() const {
  std::vector<std::string> dashed;
  for (const std::string_view each : split(names, ',')) {
    if (each.starts_with('-')) dashed.emplace_back(each);
  }
  return dashed;
}

bool Command::was_given(std::string_view option_name) const {
  return std::any_of(options.begin(), options.end(),
                     [&](const Option& each) { return each.given && each.name() == option_name; });
}

Option& Command::option(const std::string& names, const std::string& value, const std::string& help,
                        Option::Setter set) {
  return options.emplace_back(Option{names, value, help, section_, Option::Takes::one, std::move(set)});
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

void Command::add_choice(const std::string& names, const std::vector<std::string>& words, const std::string& help,
                         std::function<void(size_t)> set) {
  const std::string all = join(words, "|");
  option(names, all, help, [names, words, all, set = std::move(set)](const std::string& given) {
    const auto found = std::find(words.begin(), words.end(), given);
    if (found == words.end()) fail<UsageError>("{}: '{}' is not one of {}", names, given, all);
    set(static_cast<size_t>(found - words.begin()));
  }).choices = words;
}

}  // namespace pmp
