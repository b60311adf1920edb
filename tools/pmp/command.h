#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/units.h"

namespace pmp {

struct Option {
  using Setter = std::function<void(const std::string&)>;
  /// How many values follow the name. A list is repeatable, and `many` takes several at once.
  enum class Takes : uint8_t { nothing, one, list, many };

  std::string names;  ///< "-r,--rate". A name with no dash makes it positional.
  std::string value;  ///< What help calls the value: "HZ".
  std::string help;
  std::string section;
  Takes takes = Takes::one;
  /// Called for each value. Throws UsageError.
  Setter set;
  bool required = false;
  /// For completion: the values that it can have, where those are few.
  std::vector<std::string> choices;
  bool given = false;
  bool from_file = false;

  /// The last of its names.
  std::string name() const { return names.substr(names.rfind(',') + 1); }
  /// None for a positional one.
  std::vector<std::string> dashed_names() const;
};

uint64_t parse_count(const std::string& text, const std::string& option, uint64_t least, uint64_t most);

/// A subcommand as data, from which come the parser, --help, the manual page and the shells' completion.
class Command {
 public:
  Command(std::string command_name, std::string what_for, std::vector<std::string> example_lines)
      : name(std::move(command_name)), purpose(std::move(what_for)), examples(std::move(example_lines)) {}

  std::string name;
  std::string purpose;
  std::vector<std::string> examples;
  std::string alias;
  /// Everything from the first positional word on is another program's command line.
  bool ends_with_program = false;
  /// Takes all that follows `--`, for a command whose own positional word may be left out.
  std::vector<std::string>* program_after_dashes = nullptr;
  std::deque<Option> options;
  /// Called in order once the options are set, to check them together. They throw UsageError.
  std::vector<std::function<void(const Command&)>> checks;
  /// Gives the exit status.
  std::function<int()> run;

  bool was_given(std::string_view option_name) const;

  /// The heading in --help for the options that follow.
  void section(std::string title) { section_ = std::move(title); }
  Option& option(const std::string& names, const std::string& value, const std::string& help, Option::Setter set);
  Option& text(const std::string& names, const std::string& value, const std::string& help, std::string& target);
  Option& list(const std::string& names, const std::string& value, const std::string& help,
               std::vector<std::string>& target);
  void flag(const std::string& names, const std::string& help, bool& target);
  void duration(const std::string& names, const std::string& help, Nanos& target, bool may_be_zero = false);
  template <typename Target>
  Option& percent(const std::string& names, const std::string& help, Target& target) {
    return option(names, "N%", help,
                  [&target, names](const std::string& given) { target = parse_percent(given, names); });
  }
  template <typename Target>
  void count(const std::string& names, const std::string& help, Target& target, uint64_t least = 1) {
    Option& added = option(names, "N", help, nullptr);
    added.set = [&target, least, label = added.name()](const std::string& given) {
      target = static_cast<Target>(parse_count(given, label, least, UINT32_MAX));
    };
  }
  /// `words` are in the order of the enumeration's values.
  template <typename Choice>
  void choice(const std::string& names, const std::vector<std::string>& words, const std::string& help,
              Choice& target) {
    add_choice(names, words, help, [&target](size_t index) { target = static_cast<Choice>(index); });
  }

 private:
  void add_choice(const std::string& names, const std::vector<std::string>& words, const std::string& help,
                  std::function<void(size_t)> set);

  std::string section_ = "Options";
};

}  // namespace pmp
