#include <random>

#include "base/error.h"
#include "pmp/options.h"

namespace pmp {

void add_process_options(Command& command, Arguments& arguments, bool positional) {
  command.section("Target");
  command.option(positional ? "pid,-p,--pid" : "-p,--pid", "PID", "the process",
                 [&arguments](const std::string& given) {
                   arguments.choice.pid = static_cast<int>(parse_count(given, "--pid", 1, INT32_MAX));
                 });
  command.text("--name", "NAME", "the process with this name", arguments.choice.name);
  command.checks.emplace_back([&arguments](const Command& parsed) {
    if (arguments.choice.pid != 0 && !arguments.choice.name.empty())
      fail<UsageError>("give either --pid or --name, not both");
    if (!arguments.choice.command.empty() && (arguments.choice.pid != 0 || !arguments.choice.name.empty()) &&
        parsed.name == "remote")
      fail<UsageError>("give either a program to start, or --pid or --name, not both");
    arguments.remote.choice = arguments.choice;
  });
}

void add_wider_choice_options(Command& command, Arguments& arguments) {
  TargetChoice& choice = arguments.choice;
  const std::string needs = command.name == "remote" ? "; needs --stop agent" : "";
  command.flag("--wait", "with --name: wait for the process to appear", choice.wait);
  command.flag("--subprocesses", "profile the processes that it starts, too" + needs, choice.subprocesses);
  command.flag("--all", "profile every process that may be traced" + needs, choice.all);
  command.checks.emplace_back([&arguments, &choice](const Command& /*parsed*/) {
    if (choice.all && (choice.pid != 0 || !choice.name.empty() || !choice.command.empty()))
      fail<UsageError>("--all takes every process; leave it out, or don't name one");
    if (choice.all && (arguments.capture.wall || arguments.report.locks))
      fail<UsageError>("--all measures CPU time; for --mode wall or --locks, choose a process with --pid or --name");
    if (choice.wait && choice.name.empty()) fail<UsageError>("--wait needs the name to wait for; add --name NAME");
  });
}

void require_process(const Command& command, const Arguments& arguments) {
  if (arguments.remote.address.empty() && arguments.choice.is_empty())
    fail<UsageError>("say which process: pmp {} --pid PID, or --name NAME", command.name);
}

void add_rate_option(Command& command, Arguments& arguments) {
  command.option("-r,--rate", "HZ", "ticks a second, at random times: 99, 1khz (99)",
                 [&arguments](const std::string& given) { arguments.sampling.rate = parse_rate(given, "--rate"); });
}

void add_risk_option(Command& command, Arguments& arguments) {
  command.flag("--accept-risk", "stop threads even if that may cut a transfer short, or get a seccomp sandbox killed",
               arguments.capture.accept_risk);
}

void add_sampling_options(Command& command, Arguments& arguments) {
  command.section("Sampling");
  SamplingOptions& sampling = arguments.sampling;
  add_rate_option(command, arguments);
  command.duration("-d,--duration", "stop after this long: 10, 500ms, 2m (until Ctrl-C or the target's exit)",
                   sampling.duration);
  command.count("-n,--samples", "stop after this many samples", arguments.samples);
  command.percent("--until-precision", "stop when every interval's half-width is below this", arguments.precision);
  command.choice("--mode", {"cpu", "wall"}, "running threads only, or blocked ones too (cpu)", arguments.capture.wall);
  command.percent("--max-overhead",
                  "lower the rate so that the target loses less of its time than this (10%, unless --rate is given)",
                  sampling.max_overhead);
  command.duration("--max-hold", "give up, with a report, when a stop takes longer than this", sampling.max_hold);
  add_risk_option(command, arguments);
  command.duration("--delay", "begin after this long", sampling.delay, true);
  command.flag("--paused", "begin paused; SIGUSR1 to pmp pauses and resumes", arguments.paused);
  command.text("--note", "TEXT", "describe the workload, for the recording", arguments.note);
  command.count("--seed", "for the random times", sampling.seed, 0);
  command.checks.emplace_back([&arguments, &sampling](const Command& parsed) {
    CaptureOptions& capture = arguments.capture;
    capture.locks = arguments.report.locks;
    if (capture.locks && !capture.wall && parsed.was_given("--mode"))
      fail<UsageError>("--locks is about threads that wait, which --mode cpu does not sample; leave --mode out");
    capture.wall |= capture.locks;
    if (!parsed.was_given("--seed")) sampling.seed = std::random_device()();
    if (!sampling.max_overhead && !parsed.was_given("--rate")) sampling.max_overhead = kUsualOverhead;
  });
}

void add_file_options(Command& command, Arguments& arguments) {
  SearchPaths& paths = arguments.paths;
  command.section("Finding names");
  command.text("--exe", "FILE", "a copy of the program on this machine, perhaps with debug information", paths.exe);
  command.text("--sysroot", "DIR", "a copy of the target's root directory", paths.sysroot);
  command.list("--debug-dir", "DIR", "where separate debug files are (repeatable)", paths.debug_dirs);
  command.flag("--debuginfod", "ask the servers in DEBUGINFOD_URLS for debug files", paths.debuginfod);
}

}  // namespace pmp
