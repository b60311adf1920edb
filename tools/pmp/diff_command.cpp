#include "base/error.h"
#include "base/units.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "pmp/terminal.h"
#include "profile/open.h"
#include "report/diff/diff_formats.h"

namespace pmp {
namespace {

int compare_runs(const Arguments& arguments) {
  const bool by_position = arguments.files.size() == 2 && arguments.before.empty() && arguments.after.empty();
  if (!by_position && (!arguments.files.empty() || arguments.before.empty() || arguments.after.empty())) {
    fail<UsageError>("give two recordings, or several with --before FILE... --after FILE...");
  }
  const Outputs outputs(arguments, false);
  outputs.check();
  std::vector<std::string> paths = by_position ? arguments.files : arguments.before;
  paths.insert(paths.end(), arguments.after.begin(), arguments.after.end());
  std::vector<Profile> before = open_recordings(paths, arguments.counts);
  const auto first_after = before.end() - static_cast<ptrdiff_t>(by_position ? 1 : arguments.after.size());
  const std::vector<Profile> after(std::make_move_iterator(first_after), std::make_move_iterator(before.end()));
  before.erase(first_after, before.end());
  Diff diff(before, after, arguments.report, arguments.same_within);
  if (arguments.fail_above && !diff.has_intervals())
    fail("--fail-above needs numbers of samples, and these are weights; if they are samples, give --counts samples");
  if (!outputs.write(diff_writers(), diff, diff.warnings)) return kExitFailed;
  if (!arguments.fail_above) return 0;

  const std::vector<Diff::Growth> grown = diff.grown_by(*arguments.fail_above);
  for (const Diff::Growth& growth : grown) {
    tell(fmt::format("{} has grown by {:.1f} points{}, more than --fail-above {:g}%",
                     diff.options.names_of({&growth.label})[0], growth.change * 100,
                     growth.phase.empty() ? "" : " of the run, in the phase of " + growth.phase,
                     *arguments.fail_above * 100));
  }
  if (const std::optional<Difference>& cpu = diff.whole().cpu; grown.empty() && cpu && cpu->direction() > 0) {
    tell(fmt::format("the gate is on shares, and passed; but CPU time has grown from {} to {} of a core",
                     format_percent(cpu->before), format_percent(cpu->after)));
  }
  if (grown.empty() && diff.detectable > *arguments.fail_above) {
    tell(fmt::format(
        "the gate passed, but these runs can miss up to {:.1f} points; pmp plan says how many samples would do",
        diff.detectable * 100));
  }
  return grown.empty() ? 0 : kExitGate;
}

}  // namespace

Command diff_command(Arguments& arguments) {
  Command command("diff", "Compare runs, and say which differences are real",
                  {"pmp diff old.pmp new.pmp",
                   "pmp diff --before a1.pmp a2.pmp a3.pmp --after b1.pmp b2.pmp b3.pmp --fail-above 2%"});
  command.list("files", "FILE", "the recordings or imports before and after", arguments.files);
  command.list("--before", "FILE", "several runs before", arguments.before).takes = Option::Takes::many;
  command.list("--after", "FILE", "several runs after", arguments.after).takes = Option::Takes::many;
  command.percent("--fail-above",
                  "exit with status 3 if a self or total share has really grown, by more points than this",
                  arguments.fail_above);
  command.percent("--same-within", "call a row the same if its whole interval is within this (1%)",
                  arguments.same_within);
  add_import_options(command, arguments);
  add_output_options(command, arguments, format_names(diff_writers()));
  add_open_option(command, arguments);
  add_view_options(command, arguments);
  command.checks.emplace_back([&view = arguments.report.view](const Command& /*parsed*/) {
    if (view.is_by_task())
      fail<UsageError>("pmp diff compares code, and has no --by {}; choose a thread with --thread", name_of(view.by));
  });
  command.run = [&arguments] { return compare_runs(arguments); };
  return command;
}

}  // namespace pmp
