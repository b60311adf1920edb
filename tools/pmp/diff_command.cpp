#include "base/error.h"
#include "pmp/commands.h"
#include "pmp/outputs.h"
#include "profile/recording_reader.h"
#include "report/diff.h"

namespace pmp {

int diff_command(const Arguments& arguments) {
  const bool by_position = arguments.files.size() == 2 && arguments.before.empty() && arguments.after.empty();
  if (!by_position && (!arguments.files.empty() || arguments.before.empty() || arguments.after.empty())) {
    fail<UsageError>("give two recordings, or several with --before FILE... --after FILE...");
  }
  const Outputs outputs(arguments, false, {"table", "json"});
  outputs.check();
  const std::vector<Profile> before = open_recordings(by_position ? std::vector{arguments.files[0]} : arguments.before);
  const std::vector<Profile> after = open_recordings(by_position ? std::vector{arguments.files[1]} : arguments.after);
  const Diff diff(before, after, arguments.report, arguments.same_within);
  const auto render = [&](const Format& format, const Style& style) {
    return format.name == "json" ? write_diff_json(diff) : write_diff_table(diff, style);
  };
  if (!outputs.write(render, diff.warnings)) return kExitFailed;
  if (!arguments.fail_above) return 0;

  const std::vector<const Diff::Line*> grown = diff.grown_by(*arguments.fail_above);
  for (const Diff::Line* line : grown) {
    tell(fmt::format("{} has grown by {:.1f} points, more than --fail-above {:g}%", line->label.name,
                     line->change() * 100, *arguments.fail_above * 100));
  }
  if (grown.empty() && diff.detectable > *arguments.fail_above) {
    tell(fmt::format(
        "the gate passed, but these runs can miss up to {:.1f} points; pmp plan says how many samples would do",
        diff.detectable * 100));
  }
  return grown.empty() ? 0 : kExitGate;
}

}  // namespace pmp
