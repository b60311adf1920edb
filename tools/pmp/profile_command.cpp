#include "pmp/capture.h"
#include "pmp/commands.h"
#include "report/precision.h"

namespace pmp {

int profile_command(const Arguments& arguments) {
  Outputs outputs(arguments, true);
  Control& control = control_by_signals();
  PrecisionGoal goal(arguments.precision.value_or(0), arguments.report.view);
  const auto observer = [&](uint64_t samples, const std::function<Profile()>& so_far) {
    if (goal.is_due(samples) && goal.is_met(so_far())) control.enough = true;
  };
  const Capture run = capture(
      arguments, outputs,
      [&](Target& target, CaptureQueue& queue) { sample_until_done(target, queue, arguments.sampling, control); },
      arguments.precision ? Recorder::Observer(observer) : nullptr);

  Report report(run.profile, arguments.report);
  const bool written = outputs.write(report);
  const Facts& facts = run.profile.facts;
  if (facts.text(fact::kKind) == "remote" && !facts.has(fact::kStubStays) && !facts.has(fact::kEnding) &&
      run.problems.empty()) {
    tell(
        "the program runs on, and this gdbserver is done; one started with --multi stays up for the next run (use "
        "--pid or --name)");
  }
  for (const std::string& problem : run.problems) tell(problem);
  if (!written || !run.problems.empty()) return kExitFailed;
  return arguments.command == "run" && !run.interrupted ? static_cast<int>(facts.number(fact::kExitStatus)) : 0;
}

}  // namespace pmp
