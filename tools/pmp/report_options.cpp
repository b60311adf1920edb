#include "base/error.h"

#include "base/file.h"
#include "pmp/options.h"
#include "report/formats/profile_formats.h"

namespace pmp {

void add_output_options(Command& command, Arguments& arguments, const std::vector<std::string>& formats) {
  command.section("Output");
  command.list("-o,--output", "FILE", "write here, in the format of the file's ending (repeatable)", arguments.outputs);
  command.text("-f,--format", "FORMAT", join(formats, ", "), arguments.format).choices = formats;
  command.checks.emplace_back([&arguments, formats](const Command& /*command*/) { arguments.known_formats = formats; });
}

void add_limit_option(Command& command, Arguments& arguments, const std::string& rows) {
  std::optional<size_t>& limit = arguments.report.limit;
  command.count("-l,--limit", fmt::format("at most this many {}; 0 for all", rows), limit, 0);
  command.checks.emplace_back([&limit](const Command& /*command*/) {
    if (limit == 0) limit = SIZE_MAX;
  });
}

void add_open_option(Command& command, Arguments& arguments) {
  command.flag("--open", "show the page in the browser; without -o, it is kept in the cache", arguments.open);
}

void add_import_options(Command& command, Arguments& arguments) {
  command.choice("--counts", {"auto", "samples", "weights"}, "what the numbers of an imported file are (auto)",
                 arguments.counts);
}

void add_thread_option(Command& command, Arguments& arguments) {
  command.list("--thread", "NAME|TID", "only this thread, or worker-* for a pool (repeatable)",
               arguments.report.view.threads);
  command.checks.emplace_back(
      [&arguments](const Command& /*command*/) { arguments.capture.threads = arguments.report.view.threads; });
}

void add_view_options(Command& command, Arguments& arguments) {
  command.section("View");
  ReportOptions& report = arguments.report;
  ViewOptions& view = report.view;
  command.choice("--by", {"function", "line", "file", "module", "process", "thread", "pool", "syscall", "instruction"},
                 "what a row is; with it, library code keeps its rows (function)", view.by);
  command.flag("--own", "charge library time to the nearest function of your own code", view.own);
  command.list("--own-code", "PATTERN",
               "the functions, files or modules that are yours; +PATTERN adds, !PATTERN removes", view.own_code);
  command.flag("--full-names", "don't shorten names or cut them to fit", report.full_names);
  command.list("--include", "PATTERN", "only these functions, files or modules; other time goes to its caller",
               view.include);
  command.list("--exclude", "PATTERN", "not these; their time goes to the caller", view.exclude);
  add_thread_option(command, arguments);
  command.duration("--from", "only samples from this time on", view.from, true);
  command.duration("--to", "only samples before this time", view.to);
  command.choice("--sort", {"self", "total", "name"}, "the order of rows (self)", report.sort);
  add_limit_option(command, arguments, "rows");
  command.checks.emplace_back([&report](const Command& parsed) {
    report.flat = parsed.was_given("--by");
    if (report.view.from >= report.view.to) fail<UsageError>("--from must be before --to");
  });
}

void add_report_options(Command& command, Arguments& arguments) {
  add_output_options(command, arguments, format_names(profile_writers()));
  add_open_option(command, arguments);
  ReportOptions& report = arguments.report;
  command.list("--source-dir", "DIR", "where the page's source files are (repeatable)", report.source_dirs);
  command.flag("--no-source", "keep source code out of the page", report.no_source);
  command.checks.emplace_back([&report](const Command& /*command*/) {
    if (report.no_source && !report.source_dirs.empty()) fail<UsageError>("give either --source-dir or --no-source");
    for (const std::string& directory : report.source_dirs) {
      if (!is_directory(directory)) fail<UsageError>("--source-dir: {} is not a directory; check the path", directory);
    }
  });
  add_view_options(command, arguments);
  command.text("--focus", "PATTERN", "only stacks with this function; show its callers and callees", report.view.focus);
  command.flag("--threads", "split the report by thread", report.view.split_threads);
  command.flag("--inverted,--invert", "in a tree or flame graph, start from the leaves, and show their callers",
               report.inverted);
  command.flag("--locks", "add the locks that threads waited for, and their holders; samples in --mode wall",
               report.locks);
  command.flag("--stalls", "add the times at which a thread stayed in one place for unusually long", report.stalls);
  command.flag("--idle", "in --mode wall, keep idle threads in the table and the tree", report.idle);
  command.flag("--phases", "add each phase's own profile", report.phases);
  command.duration("--window", "add a profile for each stretch of this length", report.window);
  command.flag("--histogram", "show the stops as a histogram, and by thread", report.histogram);
}

}  // namespace pmp
