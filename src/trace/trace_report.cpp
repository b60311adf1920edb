#include "trace/trace_report.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "report/checks/codes.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer.h"

namespace pmp {
namespace {

/// A time is given if it is this many times what the stops within the call cost.
constexpr double kClearOfStops = 10;

class TraceNamer {
 public:
  Symbolizer& of(ModuleRules* module) { return symbolizers_.try_emplace(module, *module).first->second; }

  static Label label_of(ModuleRules* module, const SourceFrame& frame) {
    return {printable(frame.name), printable(base_name(module->module().path())), printable(frame.declared_file),
            frame.declared_line};
  }

  std::vector<TraceReport::Caller> callers_of(const TracedFunction& function) {
    std::map<std::tuple<std::string, std::string, std::string>, TraceReport::Caller> merged;
    for (const auto& [site, stats] : function.callers) {
      Label label{"[unknown]"};
      uint32_t line = 0;
      if (site.module != nullptr) {
        const std::vector<SourceFrame> frames = of(site.module).frames_at({site.address});
        // Of a tail call, only the function is known.
        const bool tail = site.module->module().symbols().starting_at({site.address}) != nullptr;
        label = label_of(site.module, tail ? frames.back() : frames[0]);
        line = tail ? 0 : frames[0].line;
      }
      TraceReport::Caller& caller = merged[{label.name, label.module, label.file}];
      caller.label = std::move(label);
      caller.by_line[line] += stats;
      caller.stats += stats;
    }
    std::vector<TraceReport::Caller> callers;
    callers.reserve(merged.size());
    for (auto& [key, caller] : merged) callers.push_back(std::move(caller));
    std::stable_sort(callers.begin(), callers.end(),
                     [](const auto& a, const auto& b) { return a.stats.calls > b.stats.calls; });
    return callers;
  }

 private:
  std::map<ModuleRules*, Symbolizer> symbolizers_;
};

std::string why_no_time(const TraceReport::Function& function, Nanos stop_cost, bool wanted) {
  const TracedFunction& traced = *function.traced;
  if (function.stats.calls == 0) return "never called";
  if (!wanted) return "not timed";
  if (function.stats.timed == 0) return "no return was seen";
  const double stops = ratio(traced.stops_in_timed_calls, function.stats.timed);
  if (ratio(traced.times.quantile(0.5), stop_cost) >= kClearOfStops * stops) return "";
  return stops < 1.5 ? "too short to time" : "too short to time, for the stops within it";
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t kFew = 5;
  if (names.size() <= kFew) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kFew}, ", "), names.size() - kFew);
}

/// By name: how many inlined copies there are of the functions that the patterns match.
struct InlinedCopies {
  std::map<std::pair<ModuleRules*, std::string>, uint64_t> counts;
  std::set<const FunctionPattern*> patterns;

  InlinedCopies(const CallTrace& trace, TraceNamer& namer) {
    for (const auto& [module, searched] : trace.searched) {
      const bool matters = module->module().is_executable() ||
                           std::any_of(trace.functions.begin(), trace.functions.end(),
                                       [wanted = module](const TracedFunction& each) { return each.module == wanted; });
      if (matters && namer.of(module).dwarf() != nullptr) add(module, *namer.of(module).dwarf(), searched);
    }
  }

  void add(ModuleRules* module, DwarfIndex& dwarf, const std::set<const FunctionPattern*>& searched) {
    std::map<std::pair<std::string, std::string>, uint64_t> all;
    dwarf.for_each_instance([&](const SourceFrame& frame, const std::vector<Range>& /*code*/, bool inlined) {
      if (inlined) ++all[{frame.name, frame.symbol}];
    });
    for (const auto& [names, count] : all) {
      bool wanted = false;
      for (const FunctionPattern* pattern : searched) {
        if (!pattern->matches(names.first, names.second)) continue;
        wanted = true;
        patterns.insert(pattern);
      }
      if (wanted) counts[{module, printable(names.first)}] += count;
    }
  }
};

constexpr std::string_view kInlinedCure = "mark it __attribute__((noinline)), or build with -fno-inline";

std::string explain_no_match(const FunctionPattern& pattern, const CallTrace& trace, bool inlined) {
  if (inlined)
    return fmt::format("'{}' was inlined everywhere, so it has no calls to count; {}", pattern.text(), kInlinedCure);
  if (pattern.names_module())
    return fmt::format("no function that was loaded matches '{}'; check both names with pmp run --by module and nm",
                       pattern.text());
  return fmt::format(
      "no function of {} or its libraries matches '{}'; if it is stripped, give its original with --exe; for a library "
      "or a program that comes later, write NAME@FILE",
      trace.program, pattern.text());
}

void add_warnings(TraceReport& report, const InlinedCopies& inlined) {
  std::map<std::string_view, std::vector<std::string>> problems;
  std::vector<std::string> too_short;
  std::vector<std::string> looping;
  std::vector<std::string> inexact;
  for (const TracedFunction& function : report.trace.functions) {
    const std::string name = printable(readable_name(function.symbol));
    if (!function.problem.empty()) problems[function.problem].push_back(name);
    if (function.loop_stops > 0) looping.push_back(name);
    if (function.inexact) inexact.push_back(name);
  }
  for (const TraceReport::Function& function : report.functions) {
    if (function.no_time.starts_with("too short")) too_short.push_back(function.label.name);
  }
  std::vector<std::string> copies;
  copies.reserve(inlined.counts.size());
  for (const auto& [key, count] : inlined.counts)
    copies.push_back(fmt::format("{} ({})", key.second, plural(count, "place")));
  const auto warn = [&](WarningCode code, const std::vector<std::string>& names, const std::string& what,
                        std::string_view rest) {
    if (!names.empty()) report.warnings.push_back({code, fmt::format("{} {}: {}.", what, first_few(names), rest)});
  };
  for (const auto& [problem, names] : problems) warn(warning::kNotTraced, names, "Cannot trace", problem);
  warn(warning::kInlined, copies, "The compiler has inlined",
       fmt::format("those uses are no calls, and are not counted; to count one, {}", kInlinedCure));
  warn(warning::kTooShort, too_short, "There is no time for",
       fmt::format("a stop costs {}, and a call must take {} times as long as its stops. Divide the time that sampling "
                   "gives by these calls",
                   format_duration(report.stop_cost), kClearOfStops));
  warn(warning::kLoopsToStart, looping, "A loop begins at the first instruction of",
       "each round cost a stop, but was not counted as a call");
  warn(warning::kInexact, inexact, "The count may be too high for",
       "a loop begins at its first instruction, and without seeing a return pmp takes each round for a call");
  if (report.trace.uses_trap_signal) {
    report.warnings.push_back(
        {warning::kIntrusive,
         "The program handles or ignores SIGTRAP. Linux sets that back to the default when a thread "
         "that blocks or ignores the signal hits a breakpoint. Restart the program if it relies on it."});
  }
}

}  // namespace

TraceReport::TraceReport(const CallTrace& source, const TraceOptions& options, std::string_view target_kind,
                         std::string stub)
    : trace(source), kind(target_kind), address(std::move(stub)) {
  if (trace.breakpoint_holds.count() > 0) stop_cost = trace.breakpoint_holds.quantile(0.5);
  TraceNamer namer;
  const InlinedCopies inlined(trace, namer);
  for (const TracedFunction& traced : trace.functions) {
    if (!traced.traced) continue;
    Function function{TraceNamer::label_of(traced.module, namer.of(traced.module).frames_at({traced.address}).back()),
                      &traced};
    function.callers = namer.callers_of(traced);
    for (const Caller& caller : function.callers) function.stats += caller.stats;
    function.no_time = why_no_time(function, stop_cost, options.times);
    if (const auto copies = inlined.counts.find({traced.module, function.label.name}); copies != inlined.counts.end())
      function.inlined_copies = copies->second;
    calls += function.stats.calls;
    functions.push_back(std::move(function));
  }
  std::stable_sort(functions.begin(), functions.end(),
                   [](const Function& a, const Function& b) { return a.stats.calls > b.stats.calls; });

  if (functions.empty() && !trace.failure.empty()) throw Error(trace.failure);
  if (functions.empty() && trace.program.empty())
    fail("the trace ended before it began; start the program, and try again");
  if (functions.empty() && !trace.functions.empty())
    fail("cannot trace {}: {}", readable_name(trace.functions[0].symbol), trace.functions[0].problem);
  for (const FunctionPattern& pattern : options.patterns) {
    const bool was_inlined = inlined.patterns.contains(&pattern);
    if (functions.empty()) throw Error(explain_no_match(pattern, trace, was_inlined));
    if (!trace.matched.contains(&pattern) && !was_inlined)
      warnings.push_back({warning::kNoMatch, "N" + explain_no_match(pattern, trace, false).substr(1) + "."});
  }
  add_warnings(*this, inlined);
}

}  // namespace pmp
