#include "pmp/arguments.h"

#include <CLI/CLI.hpp>
#include <random>

#include "base/error.h"
#include "base/units.h"
#include "report/formats.h"

namespace pmp {
namespace {

using Setter = std::function<void(const std::string&)>;

uint64_t parse_count(const std::string& text, const std::string& option, uint64_t least, uint64_t most) {
  const auto number = parse_integer(text);
  if (!number || *number < least || *number > most) {
    fail<UsageError>("{}: '{}' is not a whole number from {} to {}", option, text, least, with_commas(most));
  }
  return *number;
}

/// Declares the options of one subcommand.
class Command {
 public:
  Command(CLI::App& program, Arguments& arguments, const std::string& name, const std::string& purpose,
          const std::string& examples)
      : app_(*program.add_subcommand(name, purpose)), arguments_(arguments) {
    app_.footer("Examples:\n" + examples);
    app_.callback([&arguments, name] { arguments.command = name; });
  }

  CLI::App& app() { return app_; }
  void section(std::string title) { section_ = std::move(title); }

  CLI::Option* option(const std::string& names, const std::string& value, const std::string& help, const Setter& set) {
    return app_.add_option_function<std::string>(names, set, help)->type_name(value)->group(section_)->take_last();
  }
  CLI::Option* text(const std::string& names, const std::string& value, const std::string& help, std::string& target) {
    return option(names, value, help, [&target](const std::string& given) { target = given; });
  }
  CLI::Option* list(const std::string& names, const std::string& value, const std::string& help,
                    std::vector<std::string>& target) {
    return app_.add_option(names, target, help)
        ->type_name(value)
        ->group(section_)
        ->allow_extra_args(!names.starts_with('-'));
  }
  void flag(const std::string& names, const std::string& help, bool& target) {
    app_.add_flag(names, target, help)->group(section_);
  }
  void duration(const std::string& names, const std::string& help, Nanos& target, bool may_be_zero = false) {
    option(names, "TIME", help, [&target, name = long_name(names), may_be_zero](const std::string& given) {
      target = parse_duration(given, name);
      if (target == 0 && !may_be_zero) fail<UsageError>("{}: the time must be above 0", name);
    });
  }
  template <typename Target>
  CLI::Option* percent(const std::string& name, const std::string& help, Target& target) {
    return option(name, "N%", help, [&target, name](const std::string& given) { target = parse_percent(given, name); });
  }
  template <typename Target>
  void count(const std::string& names, const std::string& help, Target& target, uint64_t least = 1) {
    option(names, "N", help, [&target, least, name = long_name(names)](const std::string& given) {
      target = parse_count(given, name, least, UINT32_MAX);
    });
  }
  /// `words` are in the order of the enumeration's values.
  template <typename Choice>
  void choice(const std::string& name, const std::string& words, const std::string& help, Choice& target) {
    option(name, words, help, [&target, name, words](const std::string& given) {
      const std::vector<std::string_view> all = split(words, '|');
      const auto found = std::find(all.begin(), all.end(), given);
      if (found == all.end()) fail<UsageError>("{}: '{}' is not one of {}", name, given, words);
      target = static_cast<Choice>(found - all.begin());
    });
  }

  void process_options(const std::string& pid_names) {
    section("Target");
    option(pid_names, "PID", "the process", [&pid = arguments_.pid](const std::string& given) {
      pid = static_cast<int>(parse_count(given, "--pid", 1, INT32_MAX));
    });
    text("--name", "NAME", "the process with this name", arguments_.name);
  }

  void stub_options() {
    RemoteOptions& remote = arguments_.remote;
    option("--arch", "CPU", "fail unless the target is one of: " + arch_names(), [&remote](const std::string& given) {
      remote.arch = arch_named(given);
      if (remote.arch == nullptr) fail<UsageError>("--arch: '{}' is not one of {}", given, arch_names());
    });
    duration("--timeout", "give up on a stub that has not answered for this long (5s)", remote.timeout);
  }

  void rate_option() {
    option(
        "-r,--rate", "HZ", "ticks a second, at random times: 99, 1khz (99)",
        [&sampling = arguments_.sampling](const std::string& given) { sampling.rate = parse_rate(given, "--rate"); });
  }

  void sampling_options() {
    section("Sampling");
    SamplingOptions& sampling = arguments_.sampling;
    rate_option();
    duration("-d,--duration", "stop after this long: 10, 500ms, 2m (until Ctrl-C or the target's exit)",
             sampling.duration);
    count("-n,--samples", "stop after this many samples", arguments_.samples);
    percent("--until-precision", "stop when every interval's half-width is below this", arguments_.precision);
    choice("--mode", "cpu|wall", "running threads only, or blocked ones too (cpu)", arguments_.capture.wall);
    percent("--max-overhead", "lower the rate to hold the target for less than this (10%, unless --rate is given)",
            sampling.max_overhead);
    duration("--max-hold", "give up, with a report, when a stop takes longer than this", sampling.max_hold);
    duration("--delay", "begin after this long", sampling.delay, true);
    flag("--paused", "begin paused; SIGUSR1 to pmp pauses and resumes", arguments_.paused);
    text("--note", "TEXT", "describe the workload, for the recording", arguments_.note);
    count("--seed", "for the random times", sampling.seed, 0);
    file_options();
    report_options();
  }

  void file_options() {
    section("Finding names");
    text("--exe", "FILE", "a copy of the program on this machine, perhaps with debug information",
         arguments_.paths.exe);
    text("--sysroot", "DIR", "a copy of the target's root directory", arguments_.paths.sysroot);
    list("--debug-dir", "DIR", "where separate debug files are (repeatable)", arguments_.paths.debug_dirs);
    flag("--debuginfod", "ask the servers in DEBUGINFOD_URLS for debug files", arguments_.paths.debuginfod);
  }

  void output_options(const std::string& formats) {
    section("Output");
    list("-o,--output", "FILE", "write here, in the format of the file's ending (repeatable)", arguments_.outputs);
    text("-f,--format", "FORMAT", formats, arguments_.format);
  }

  void thread_option() {
    list("--thread", "NAME|TID", "only this thread (repeatable)", arguments_.report.view.threads);
  }

  void view_options() {
    section("View");
    ViewOptions& view = arguments_.report.view;
    choice("--by", "function|line|file|module", "what a row is (function)", view.by);
    list("--include", "PATTERN", "only these functions, files or modules; other time goes to its caller", view.include);
    list("--exclude", "PATTERN", "not these; their time goes to the caller", view.exclude);
    thread_option();
    duration("--from", "only samples from this time on", view.from, true);
    duration("--to", "only samples before this time", view.to);
    choice("--sort", "self|total|name", "the order of rows (self)", arguments_.report.sort);
    count("-l,--limit", "at most this many rows; 0 for all", arguments_.report.limit, 0);
  }

  void report_options() {
    std::vector<std::string> names;
    for (const Format& format : all_formats()) names.emplace_back(format.name);
    output_options(join(names, ", "));
    view_options();
    flag("--threads", "split the report by thread", arguments_.report.view.split_threads);
    flag("--inverted,--invert", "with -f tree: start from the leaves, and show their callers",
         arguments_.report.inverted);
    flag("--phases", "add each phase's own profile", arguments_.report.phases);
    duration("--window", "add a profile for each stretch of this length", arguments_.report.window);
    flag("--histogram", "show the stops as a histogram, and by thread", arguments_.report.histogram);
  }

 private:
  static std::string long_name(const std::string& names) { return names.substr(names.rfind("--")); }

  CLI::App& app_;
  Arguments& arguments_;
  std::string section_ = "Options";
};

void add_sampling_commands(CLI::App& app, Arguments& arguments) {
  const std::string subprocesses_help = "profile the processes that it starts, too";
  Command attach(app, arguments, "attach", "Profile a running process on this machine",
                 "  pmp attach --pid 412 -d 10\n  pmp attach --name redis-server --mode wall --threads");
  attach.process_options("pid,-p,--pid");
  attach.flag("--subprocesses", subprocesses_help, arguments.subprocesses);
  attach.sampling_options();

  Command run(app, arguments, "run", "Start a program and profile it",
              "  pmp run -- ./program args\n  pmp run -d 10 -o run.pmp -- ./server");
  run.section("Target");
  run.list("command", "CMD", "the program and its arguments", arguments.program)->required();
  run.flag("--keep", "leave the program running when the profile ends", arguments.keep);
  run.flag("--subprocesses", subprocesses_help, arguments.subprocesses);
  run.sampling_options();
  run.app().positionals_at_end();

  Command remote(
      app, arguments, "remote", "Profile a process behind a gdbserver",
      "  pmp remote board:2345 -d 20                (on the board: gdbserver --attach :2345 PID)\n"
      "  pmp remote board:2345 --name app -d 20     (gdbserver --multi :2345, which stays up for the next run)");
  remote.process_options("-p,--pid");
  remote.text("address", "HOST:PORT", "where gdbserver listens", arguments.remote.address)->required();
  remote.stub_options();
  remote.choice("--stop", "auto|batch|thread", "all threads in one write, or one thread at a time (auto)",
                arguments.remote.method);
  remote.flag("--reconnect", "when the link fails, connect again and carry on", arguments.remote.reconnect);
  remote.sampling_options();

  Command dump(app, arguments, "dump", "Print every thread's stack, once",
               "  pmp dump --pid 412\n  pmp dump --remote board:2345");
  dump.process_options("pid,-p,--pid");
  dump.text("--remote", "HOST:PORT", "through this gdbserver", arguments.remote.address);
  dump.stub_options();
  dump.thread_option();
  dump.file_options();
  dump.output_options("table, json, folded");
}

void add_file_commands(CLI::App& app, Arguments& arguments) {
  Command report(
      app, arguments, "report", "Report on a recording; with no file, on the last run",
      "  pmp report --by line\n  pmp report run.pmp -f tree --inverted\n  pmp report run.pmp --exe app.debug");
  report.app().alias("replay");
  report.list("file", "FILE", "a recording", arguments.files);
  report.file_options();
  report.report_options();

  Command diff(app, arguments, "diff", "Compare runs, and say which differences are real",
               "  pmp diff old.pmp new.pmp\n  pmp diff --before a1.pmp a2.pmp a3.pmp --after b1.pmp b2.pmp b3.pmp "
               "--fail-above 2%");
  diff.list("files", "FILE", "the recordings before and after", arguments.files);
  diff.list("--before", "FILE", "several runs before", arguments.before)->allow_extra_args();
  diff.list("--after", "FILE", "several runs after", arguments.after)->allow_extra_args();
  diff.percent("--fail-above", "exit with status 3 if a share has really grown, by more points than this",
               arguments.fail_above);
  diff.percent("--same-within", "call a row the same if its whole interval is within this (1%)", arguments.same_within);
  diff.output_options("table, json");
  diff.view_options();

  Command merge(app, arguments, "merge", "Add runs up, weighted by time",
                "  pmp merge monday.pmp tuesday.pmp -o both.pmp");
  merge.list("files", "FILE", "recordings", arguments.files)->required();
  merge.report_options();

  Command plan(app, arguments, "plan", "Say how many samples a question needs",
               "  pmp plan --share 1% --within 0.1%\n  pmp plan --share 10% --samples 5000");
  plan.percent("--share", "the share that is to be measured", arguments.share)->required();
  plan.percent("--within", "the half-width that its interval should have", arguments.within);
  plan.count("-n,--samples", "the samples that there will be", arguments.samples);
  plan.duration("-d,--duration", "the time that there is", arguments.sampling.duration);
  plan.rate_option();
  plan.count("--threads", "busy threads (1)", arguments.busy_threads);
  plan.output_options("table, json");
}

void complete(Arguments& arguments, const CLI::App& command) {
  const CLI::Option* rate = command.get_option_no_throw("--rate");
  if (!arguments.sampling.max_overhead && (rate == nullptr || rate->count() == 0))
    arguments.sampling.max_overhead = 0.1;
  if (arguments.report.limit == 0) arguments.report.limit = SIZE_MAX;
  if (arguments.report.view.from >= arguments.report.view.to) fail<UsageError>("--from must be before --to");
  if (arguments.pid != 0 && !arguments.name.empty()) fail<UsageError>("give either --pid or --name, not both");
  const bool local = arguments.command == "attach" || (arguments.command == "dump" && arguments.remote.address.empty());
  if (local && arguments.pid == 0 && arguments.name.empty())
    fail<UsageError>("say which process: pmp {} --pid PID, or --name NAME", arguments.command);
  arguments.remote.pid = arguments.pid;
  arguments.remote.name = arguments.name;
  arguments.capture.threads = arguments.report.view.threads;
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, char** argv) {
  Arguments arguments;
  arguments.sampling.seed = std::random_device()();
  CLI::App app("pmp is a sampling profiler for machines where the only tool is a debugger stub.", "pmp");
  app.set_version_flag("-V,--version", "pmp " PMP_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  add_sampling_commands(app, arguments);
  add_file_commands(app, arguments);
  app.footer("pmp COMMAND --help has each command's options, and examples.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    if (chosen.empty() && argc > 1 && argv[1][0] != '-')
      fail<UsageError>("there is no command '{}'; pmp --help lists them", argv[1]);
    fail<UsageError>("{}; see pmp {}--help", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  if (arguments.command.empty()) {
    std::fputs(app.help().c_str(), stderr);
    fail<UsageError>("give a command, such as pmp run -- ./program");
  }
  complete(arguments, *app.get_subcommands()[0]);
  return arguments;
}

}  // namespace pmp
