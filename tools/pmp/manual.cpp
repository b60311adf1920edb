#include "pmp/manual.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "pmp/command_line.h"

namespace pmp {
namespace {

std::string replaced(std::string_view text, std::string_view special, const std::function<std::string(char)>& escape) {
  std::string result;
  for (const char c : text) result += special.find(c) == std::string_view::npos ? std::string(1, c) : escape(c);
  return result;
}

std::string roff(std::string_view text) {
  return "\\&" + replaced(text, "-\\'", [](char c) { return c == '-' ? "\\-" : c == '\\' ? "\\e" : "\\(aq"; });
}

/// For a description within single quotes.
std::string for_zsh(std::string_view text) {
  return replaced(text, "[]:\\'", [](char c) { return c == '\'' ? std::string("'\\''") : std::string{'\\', c}; });
}

std::vector<std::string> dashed_names(const Option& option) {
  std::vector<std::string> names;
  for (const std::string_view name : split(option.names, ',')) {
    if (name.starts_with('-')) names.emplace_back(name);
  }
  return names;
}

std::string words_of(const Command& command) {
  return command.alias.empty() ? command.name : command.name + "|" + command.alias;
}

constexpr std::string_view kManualEnd = R"(.SH EXIT STATUS
0 when done, also after Ctrl\-C or the target's exit; 1 on failure; 2 for wrong usage; 3 when a gate of
\fBdiff\fR or \fBcheck\fR fails. \fBrun\fR passes on the status of a program that ended by itself.
.SH SIGNALS
INT, TERM, HUP and QUIT end the sampling, and pmp reports. USR1 pauses and resumes it.
.SH FILES
.TP
.IR pmp.conf ", " ~/.config/pmp/pmp.conf
Lines of KEY = VALUE for a board: address, name, arch, baud, stop, timeout, exe, sysroot, debug\-dir and source\-dir.
The nearest file in or above the current directory is used, or else the user's. Options on the command line win.
.TP
.I ~/.cache/pmp
The last recordings, and the files that were fetched from targets.
.SH ENVIRONMENT
.BR NO_COLOR ", " XDG_CACHE_HOME ", " XDG_CONFIG_HOME ", " DEBUGINFOD_URLS .
.SH SECURITY
gdbserver's port has no authentication: whoever reaches it can run programs on the board. An ssh:// address opens none.
.SH SEE ALSO
.BR gdbserver (1),
.BR perf (1),
and the manual in share/doc/pmp.
)";

}  // namespace

std::string manual_page(const std::vector<Command>& commands) {
  std::string page = fmt::format(
      ".TH PMP 1 \"\" \"pmp {}\"\n.nh\n.ad l\n.SH NAME\npmp \\- {}\n.SH SYNOPSIS\n.B pmp\n.I COMMAND\n.RI [ OPTION "
      "]...\n"
      ".SH DESCRIPTION\npmp stops a program again and again, through a GDB stub or with ptrace, and copies its stacks. "
      "It\n"
      "reports where the time went, with a confidence interval on every share, and how long it held the program.\n"
      "Options that several commands have are described at the first.\n.SH COMMANDS\n",
      PMP_VERSION, kWhatPmpIs);
  std::set<std::string> described;
  for (const Command& command : commands) {
    page += fmt::format(".SS pmp {}\n{}.\n.PP\n.EX\n", command.name, roff(command.purpose));
    for (const std::string& example : command.examples) page += roff(example.substr(0, example.find("  "))) + "\n";
    page += ".EE\n";
    std::vector<std::string> again;
    for (const Option& option : command.options) {
      const std::string names = join(dashed_names(option), ", ");
      if (!described.insert(option.name() + option.help).second && !names.empty()) {
        again.push_back(option.name());
        continue;
      }
      page += fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}\n", roff(names), names.empty() ? "" : " ",
                          roff(option.value), roff(option.help));
    }
    if (!again.empty()) page += fmt::format(".PP\nAlso: {}.\n", roff(join(again, ", ")));
  }
  return page.append(kManualEnd);
}

std::string bash_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + " ";
    std::string options;
    std::string values;
    for (const Option& option : command.options) {
      const std::vector<std::string> dashed = dashed_names(option);
      if (dashed.empty()) continue;
      options += join(dashed, " ") + " ";
      if (!option.choices.empty())
        values += fmt::format("        {}) words='{}' ;;\n", join(dashed, "|"), join(option.choices, " "));
    }
    const auto positional = std::find_if(command.options.begin(), command.options.end(), [](const Option& option) {
      return dashed_names(option).empty() && !option.choices.empty();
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
      const std::vector<std::string> dashed = dashed_names(option);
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
