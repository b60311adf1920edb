
#include "pmp/capture.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/terminal.h"
#include "report/dump.h"

namespace pmp {
namespace {

int dump_stacks(Arguments arguments) {
  arguments.capture.wall = arguments.capture.once = true;
  arguments.remote.method = RemoteOptions::Method::thread;
  Outputs outputs(arguments, false);
  const Capture run =
      capture(arguments, outputs, [](Target& target, CaptureQueue& queue) { sample_once(target, queue); });

  Report report(run.profile, arguments.report);
  // One look is no survey, so the statistical warnings don't apply.
  std::erase_if(report.warnings, [](const Warning& warning) {
    return warning.code == "few-samples" || warning.code == "syscall-bias" || warning.code == "unknown-frames";
  });
  const bool written = outputs.write(
      [&](const Format& format, const Style& style) {
        if (format.name == "folded") return format.write(report, style);
        return format.name == "json" ? write_dump_json(report) : write_dump_text(report, style);
      },
      report.warnings);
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
  add_thread_option(command, arguments);
  add_file_options(command, arguments);
  add_output_options(command, arguments, {"table", "json", "folded"});
  command.run = [&arguments] { return dump_stacks(arguments); };
  return command;
}

}  // namespace pmp
