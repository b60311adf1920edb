#include "pmp/completion.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace pmp {
namespace {

/// For a description within single quotes.
std::string for_zsh(std::string_view text) {
  return escape_each(text, "[]:\\'", [](char c) { return c == '\'' ? std::string("'\\''") : std::string{'\\', c}; });
}

std::string words_of(const Command& command) {
  return command.alias.empty() ? command.name : command.name + "|" + command.alias;
}

}  // namespace

std::string bash_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + " ";
    std::string options;
    std::string values;
    for (const Option& option : command.options) {
      const std::vector<std::string> dashed = option.dashed_names();
      if (dashed.empty()) continue;
      options += join(dashed, " ") + " ";
      if (!option.choices.empty())
        values += fmt::format("        {}) words='{}' ;;\n", join(dashed, "|"), join(option.choices, " "));
    }
    const auto positional = std::find_if(command.options.begin(), command.options.end(), [](const Option& option) {
      return option.dashed_names().empty() && !option.choices.empty();
    });
    if (positional != command.options.end())
      values += fmt::format("        *) words='{}' ;;\n", join(positional->choices, " "));
    cases += fmt::format("    {})\n      options='{}--help'\n      case $3 in\n{}      esac\n      ;;\n",
                         words_of(command), options, values);
  }
  return fmt::format(R"(# shellcheck shell=bash
_pmp() {{
  local words='' options='--help --version'
  case ${{COMP_WORDS[1]}} in
{}  esac
  ((COMP_CWORD > 1)) || words='{}'
  [[ $2 != -* ]] || words=$options
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _pmp pmp
)",
                     cases, names);
}

std::string zsh_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += fmt::format("    '{}:{}'\n", command.name, for_zsh(command.purpose));
    cases += fmt::format("  {})\n    _arguments -S '(- *)--help[show the options]'", words_of(command));
    for (const Option& option : command.options) {
      std::string action = option.value == "FILE"  ? "_files"
                           : option.value == "DIR" ? "_files -/"
                           : option.value == "PID" ? "_pids"
                                                   : " ";
      if (!option.choices.empty()) action = "(" + join(option.choices, " ") + ")";
      const std::string value =
          option.takes == Option::Takes::nothing ? "" : fmt::format(":{}:{}", for_zsh(option.value), action);
      const std::string_view repeat = option.takes > Option::Takes::one ? "*" : "";
      const std::vector<std::string> dashed = option.dashed_names();
      for (const std::string& name : dashed)
        cases += fmt::format(" \\\n      '{}{}[{}]{}'", repeat, name, for_zsh(option.help), value);
      if (dashed.empty())
        cases += fmt::format(" \\\n      '{}{}'", repeat, command.ends_with_program ? "::command:_normal" : value);
    }
    cases += "\n    ;;\n";
  }
  return fmt::format(
      "#compdef pmp\n\nif ((CURRENT == 2)); then\n  local -a commands=(\n{}  )\n  _describe command commands\n  "
      "return\nfi\n"
      "shift words\n((CURRENT--))\ncase $words[1] in\n{}esac\n",
      names, cases);
}

}  // namespace pmp
