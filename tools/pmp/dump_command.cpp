
#include "pmp/capture.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/terminal.h"
#include "report/dump.h"

namespace pmp {
namespace {

int dump_stacks(Arguments arguments) {
  arguments.capture.wall = arguments.capture.once = arguments.capture.locks = true;
  Outputs outputs(arguments, false);
  const Capture run =
      capture(arguments, outputs, [](Target& target, CaptureQueue& queue) { sample_once(target, queue); });

  Report report(run.profile, arguments.report);
  drop_statistical_warnings(report);
  const bool written = outputs.write(dump_writers(), report, report.warnings);
  for (const std::string& problem : run.problems) tell(problem);
  return written && run.problems.empty() ? 0 : kExitFailed;
}

}  // namespace

Command dump_command(Arguments& arguments) {
  Command command("dump", "Print every thread's stack, once", {"pmp dump --pid 412", "pmp dump --remote board:2345"});
  add_process_options(command, arguments, true);
  command.text("--remote", "ADDRESS", "through this stub", arguments.remote.address);
  command.checks.emplace_back([&arguments](const Command& parsed) { require_process(parsed, arguments); });
  add_stub_options(command, arguments);
  add_agent_choice(command, arguments);
  add_thread_option(command, arguments);
  add_risk_option(command, arguments);
  add_file_options(command, arguments);
  add_output_options(command, arguments, format_names(dump_writers()));
  command.run = [&arguments] { return dump_stacks(arguments); };
  return command;
}

}  // namespace pmp
