#include <deque>

#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "profile/merge.h"
#include "profile/open.h"
#include "report/checks/codes.h"
#include "report/checks/warnings.h"

namespace pmp {
namespace {

std::vector<Warning> differences_between(const std::vector<Profile>& profiles) {
  std::deque<Summary> summaries;
  std::vector<const Summary*> runs;
  runs.reserve(profiles.size());
  for (const Profile& profile : profiles) runs.push_back(&summaries.emplace_back(profile, ViewOptions{}));
  return warnings_between(runs, true);
}

int merge_runs(const Arguments& arguments) {
  const Outputs outputs(arguments, false);
  outputs.check();
  std::vector<Profile> profiles = open_recordings(arguments.files, arguments.counts);
  const std::vector<Warning> differences = differences_between(profiles);
  Profile merged = merge_profiles(std::move(profiles));
  for (const Warning& warning : differences) {
    if (warning.code == warning::kMixedWorkloads) merged.facts.include(fact::kMixed, warning.message);
  }
  merged.source = "these runs";
  check_view(merged, arguments.report);
  Report report(merged, arguments.report);
  return outputs.write(report) ? 0 : kExitFailed;
}

}  // namespace

Command merge_command(Arguments& arguments) {
  Command command("merge", "Add runs up, weighted by time", {"pmp merge monday.pmp tuesday.pmp -o both.pmp"});
  command.list("files", "FILE", "recordings or imports", arguments.files).required = true;
  add_import_options(command, arguments);
  add_report_options(command, arguments);
  command.run = [&arguments] { return merge_runs(arguments); };
  return command;
}

}  // namespace pmp
