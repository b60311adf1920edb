#include <csignal>
#include <future>

#include "base/error.h"
#include "capture/control.h"
#include "linux/proc_text.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "pmp/terminal.h"
#include "ptrace/access.h"
#include "ptrace/launched_program.h"
#include "trace/trace_report.h"

namespace pmp {
namespace {

struct TraceArguments {
  TraceOptions options;
  bool no_times = false;
  bool allow_breakpoints = false;
};

CallTrace run_trace(const Arguments& arguments, const TraceOptions& options, const Outputs& outputs) {
  if (!arguments.remote.address.empty()) return trace_calls(*connect_debuggee(arguments.remote), options);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, it is not sent.
  std::optional<LaunchedProgram> program;
  if (!arguments.choice.command.empty()) {
    program.emplace(arguments.choice.command,
                    LaunchedProgram::Options{arguments.choice.keep, outputs.has_data_on_standard_output(),
                                             LaunchedProgram::Start::when_traced});
  }
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &children, nullptr);
  const int pid = arguments.choice.name.empty() ? arguments.choice.pid : find_process(arguments.choice.name);
  const auto work = [&] {
    block_signals_here();
    return trace_calls(*(program ? launch_debuggee(*program) : attach_debuggee(pid)), options);
  };
  // A thread of its own, whose end lets sleeping threads go without a stop.
  return std::async(std::launch::async, work).get();
}

int trace_program(const Arguments& arguments, TraceArguments& own) {
  const Outputs outputs(arguments, true);
  outputs.check();
  arguments.paths.check();
  const bool launched = !arguments.choice.command.empty();
  // pmp must not die with its breakpoints in place.
  Control& control = quit_on_any_signal();
  TraceOptions& options = own.options;
  options.paths = arguments.paths;
  options.times = !own.no_times;
  options.should_end = [&] {
    // A suspended pmp would keep threads waiting at its breakpoints, which is right only for its own job.
    if (control.suspend && launched && !arguments.choice.keep && control.suspend.exchange(false)) suspend_self();
    return control.quits > 0 || control.suspend;
  };
  options.on_start = [&](size_t functions) {
    if (!launched)
      tell(fmt::format("tracing {}{}", plural(functions, "function"),
                       options.duration == kNever ? " until Ctrl-C" : ""));
  };

  const CallTrace trace = run_trace(arguments, options, outputs);
  TraceReport report(trace, options, !arguments.remote.address.empty() ? "remote" : "local", arguments.remote.address);
  report.limit = arguments.report.limit;
  const bool written = outputs.write(trace_writers(), report, report.warnings);
  if (!trace.failure.empty()) tell(trace.failure);
  if (!written || !trace.failure.empty()) return kExitFailed;
  return launched && trace.wait_status && control.quits == 0 ? exit_code_of(*trace.wait_status) : 0;
}

void check_target(const Arguments& arguments, const TraceArguments& own) {
  const bool running = arguments.choice.pid != 0 || !arguments.choice.name.empty() || !arguments.remote.address.empty();
  if (running == !arguments.choice.command.empty())
    fail<UsageError>(
        "give either a program to start, as in pmp trace -e FUNC -- ./program, or --pid, --name or --remote");
  if (running && !own.allow_breakpoints) {
    fail<UsageError>(
        "if pmp is killed or the link fails, a breakpoint can stay behind and end the process; to accept "
        "that for one that pmp did not start, add --allow-breakpoints");
  }
}

}  // namespace

Command trace_command(Arguments& arguments) {
  Command command("trace", "Count every call of chosen functions",
                  {"pmp trace -e parse_frame -e 'crc_*' -- ./program args",
                   "pmp trace -e malloc@libc -d 5 --pid 412 --allow-breakpoints",
                   "pmp trace -e log_line --remote board:2345 --allow-breakpoints"});
  const auto own = std::make_shared<TraceArguments>();
  command.ends_with_program = true;
  command.section("Tracing");
  Option& functions =
      command.option("-e,--function", "NAME[@MODULE]", "count its calls; may have wildcards (repeatable)",
                     [own](const std::string& given) { own->options.patterns.emplace_back(given); });
  functions.takes = Option::Takes::list;
  functions.required = true;
  command.flag("--no-times", "only count, with one stop a call and not two", own->no_times);
  command.duration("-d,--duration", "stop after this long (until Ctrl-C or the target's exit)", own->options.duration);
  command.count("-n,--calls", "stop after this many calls", own->options.calls);
  add_process_options(command, arguments, false);
  command.list("command", "CMD", "the program to start, and its arguments", arguments.choice.command);
  command.flag("--keep", "leave that program running when the trace ends", arguments.choice.keep);
  command.text("--remote", "ADDRESS", "through this gdbserver", arguments.remote.address);
  command.flag("--allow-breakpoints", "accept that a killed pmp can leave one in a process that it did not start",
               own->allow_breakpoints);
  add_stub_options(command, arguments, false);
  command.checks.emplace_back([&arguments, own](const Command& /*parsed*/) { check_target(arguments, *own); });
  add_file_options(command, arguments);
  add_output_options(command, arguments, format_names(trace_writers()));
  add_limit_option(command, arguments, "functions, and callers and threads of each");
  command.run = [&arguments, own] { return trace_program(arguments, *own); };
  return command;
}

}  // namespace pmp
