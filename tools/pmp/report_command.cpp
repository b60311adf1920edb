#include "base/error.h"
#include "base/thread_choice.h"
#include "base/units.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "profile/recording_reader.h"
#include "profile/recording_store.h"
#include "sampler/namer.h"

namespace pmp {
namespace {

void check_view(const Profile& profile, const ViewOptions& view) {
  if (view.from > 0 && view.from >= profile.duration) {
    fail("--from {} is after the end of the run, which took {}", format_duration(view.from),
         format_duration(profile.duration));
  }
  for (const std::string& wanted : view.threads) {
    Facts known;
    bool found = false;
    for (const Catalog::Thread& thread : profile.catalog.threads) {
      found |= is_chosen({wanted}, thread.tid, thread.name);
      known.include("threads", thread_title(thread));
    }
    if (!found)
      fail("{} has no thread '{}'; it has {}", profile.source, wanted,
           known.has("threads") ? join(known.list("threads"), ", ") : "none");
  }
}

int report_on_file(const Arguments& arguments) {
  if (arguments.files.size() > 1) fail<UsageError>("pmp report takes one recording; pmp merge adds several up");
  const Outputs outputs(arguments, false);
  outputs.check();
  Profile profile = open_recording(arguments.files.empty() ? RecordingStore::last_path() : arguments.files[0]);
  check_view(profile, arguments.report.view);
  if (arguments.paths.any()) name_again(profile, arguments.paths);
  Report report(profile, arguments.report);
  return outputs.write(report) ? 0 : kExitFailed;
}

}  // namespace

Command report_command(Arguments& arguments) {
  Command command(
      "report", "Report on a recording; with no file, on the last run",
      {"pmp report --by line", "pmp report run.pmp -f tree --inverted", "pmp report run.pmp --exe app.debug"});
  command.alias = "replay";
  command.list("file", "FILE", "a recording", arguments.files);
  add_file_options(command, arguments);
  add_report_options(command, arguments);
  command.run = [&arguments] { return report_on_file(arguments); };
  return command;
}

}  // namespace pmp
