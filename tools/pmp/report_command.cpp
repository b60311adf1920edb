#include "base/error.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "pmp/suggestion.h"
#include "profile/open.h"
#include "profile/recording_store.h"
#include "sampler/namer.h"

namespace pmp {
namespace {

/// A run that has just been sampled only warns of this, so that its report is not lost.
void require_focus(const Report& report) {
  if (!report.focus || !report.focus->matches.empty()) return;
  const std::string& pattern = report.options.view.focus;
  std::vector<std::string> names;
  for (const Row& row : report.whole().rows) names.push_back(row.label.short_name());
  fail("--focus: no sample has a function that matches '{}'; {}--by function --limit 0 lists them all", pattern,
       suggestion(pattern, names));
}

int report_on_file(const Arguments& arguments) {
  if (arguments.files.size() > 1) fail<UsageError>("pmp report takes one recording; pmp merge adds several up");
  const Outputs outputs(arguments, false);
  outputs.check();
  Profile profile =
      open_recording(arguments.files.empty() ? RecordingStore::last_path() : arguments.files[0], arguments.counts);
  check_view(profile, arguments.report);
  if (arguments.paths.any()) name_again(profile, arguments.paths);
  Report report(profile, arguments.report);
  require_focus(report);
  return outputs.write(report) ? 0 : kExitFailed;
}

}  // namespace

Command report_command(Arguments& arguments) {
  Command command(
      "report", "Report on a recording; with no file, on the last run",
      {"pmp report --by line", "pmp report run.pmp -f tree --inverted", "pmp report run.pmp --exe app.debug"});
  command.alias = "replay";
  command.list("file", "FILE", "one file: a recording, folded stacks, pprof or backtraces; - for standard input",
               arguments.files);
  add_import_options(command, arguments);
  add_file_options(command, arguments);
  add_report_options(command, arguments);
  command.run = [&arguments] { return report_on_file(arguments); };
  return command;
}

}  // namespace pmp
