#include "pmp/manual.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"

namespace pmp {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + escape_each(text, "-\\'", [](char c) { return c == '-' ? "\\-" : c == '\\' ? "\\e" : "\\(aq"; });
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
      const std::string names = join(option.dashed_names(), ", ");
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

}  // namespace pmp
