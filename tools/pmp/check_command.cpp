#include <memory>

#include "base/error.h"
#include "feedback/staleness.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

int check_profile(const Arguments& arguments, std::optional<double> least) {
  if (arguments.files.size() != 1 || arguments.paths.exe.empty())
    fail<UsageError>("give one profile and the new build, such as pmp check app.prof --exe build/app");
  const Outputs outputs(arguments, true);
  const Staleness staleness(arguments.files[0], arguments.paths);
  const StalenessReport report{staleness, arguments.report.limit};
  if (!outputs.write(staleness_writers(), report, staleness.warnings)) return kExitFailed;
  if (!least || staleness.coverage() >= *least) return 0;
  tell(fmt::format("{} covers {} of its samples, less than --min-coverage {}; record the new build, and write it again",
                   staleness.profile, format_percent(staleness.coverage()), format_percent(*least)));
  return kExitGate;
}

}  // namespace

Command check_command(Arguments& arguments) {
  Command command("check", "Say how stale a compiler's profile is",
                  {"pmp check app.prof --exe build/app", "pmp check app.afdo --exe build/app --min-coverage 90%"});
  const auto least = std::make_shared<std::optional<double>>();
  command.list("profile", "PROFILE", "a .prof or .afdo file, with its manifest beside it", arguments.files);
  command.percent("--min-coverage", "exit with 3 if fewer of its samples are in functions that still match", *least);
  add_file_options(command, arguments);
  add_output_options(command, arguments, format_names(staleness_writers()));
  add_limit_option(command, arguments, "stale functions");
  command.run = [&arguments, least] { return check_profile(arguments, *least); };
  return command;
}

}  // namespace pmp
