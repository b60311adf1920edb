#include <unistd.h>

#include "base/error.h"
#include "pmp/capture.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/terminal.h"
#include "report/model/precision.h"

namespace pmp {
namespace {

int profile_target(const Arguments& arguments) {
  Outputs outputs(arguments, true);
  if (arguments.live && arguments.format == formats::kJsonl.name && outputs.has_data_on_standard_output() &&
      isatty(STDOUT_FILENO) != 0)
    fail<UsageError>("--live and -f jsonl can't share the terminal; write the lines with -o FILE.jsonl");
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
  if (run.profile.is_remote() && !facts.has(fact::kStubStays) && !facts.has(fact::kEnding) && run.problems.empty()) {
    tell(
        "the program runs on, and this gdbserver is done; one started with --multi stays up for the next run (use "
        "--pid or --name)");
  }
  for (const std::string& problem : run.problems) tell(problem);
  if (!written || !run.problems.empty()) return kExitFailed;
  return !arguments.choice.command.empty() && !run.interrupted ? static_cast<int>(facts.number(fact::kExitStatus)) : 0;
}

void add_profile_options(Command& command, Arguments& arguments) {
  add_sampling_options(command, arguments);
  command.flag("--live", "show a view like top's while sampling", arguments.live);
  add_file_options(command, arguments);
  add_report_options(command, arguments);
}

}  // namespace

Command attach_command(Arguments& arguments) {
  Command command(
      "attach", "Profile a running process on this machine",
      {"pmp attach --pid 412 -d 10", "pmp attach --name redis-server --mode wall --threads", "pmp attach --all -d 10"});
  add_process_options(command, arguments, true);
  add_wider_choice_options(command, arguments);
  command.checks.emplace_back([&arguments](const Command& parsed) { require_process(parsed, arguments); });
  add_profile_options(command, arguments);
  command.run = [&arguments] { return profile_target(arguments); };
  return command;
}

Command run_command(Arguments& arguments) {
  Command command("run", "Start a program and profile it",
                  {"pmp run -- ./program args", "pmp run -d 10 -o run.pmp -- ./server"});
  command.ends_with_program = true;
  command.section("Target");
  command.list("command", "CMD", "the program and its arguments", arguments.choice.command).required = true;
  command.flag("--keep", "leave the program running when the profile ends", arguments.choice.keep);
  command.flag("--subprocesses", "profile the processes that it starts, too", arguments.choice.subprocesses);
  add_profile_options(command, arguments);
  command.run = [&arguments] { return profile_target(arguments); };
  return command;
}

Command remote_command(Arguments& arguments) {
  Command command(
      "remote", "Profile a process or firmware behind a debugger stub",
      {"pmp remote board:2345 -d 20                (on the board: gdbserver --attach :2345 PID)",
       "pmp remote board:2345 --name app -d 20     (gdbserver --multi :2345, which stays up for the next run)",
       "pmp remote ssh://root@board --name app     (starts gdbserver, and opens no port)",
       "pmp remote board:2345 -- /app/gw -v        (starts a program there; gdbserver --multi)",
       "pmp remote :3333 --exe firmware.elf        (a microcontroller behind a probe)"});
  add_process_options(command, arguments, false);
  add_wider_choice_options(command, arguments);
  add_remote_options(command, arguments);
  command.program_after_dashes = &arguments.choice.command;
  command.flag("--keep", "after -- CMD, which starts a program on the target: leave that running when the profile ends",
               arguments.choice.keep);
  add_profile_options(command, arguments);
  command.run = [&arguments] { return profile_target(arguments); };
  return command;
}

}  // namespace pmp
