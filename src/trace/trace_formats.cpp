#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "linux/proc_text.h"
#include "report/formats/json_parts.h"
#include "report/formats/text_parts.h"
#include "report/model/call_graph.h"
#include "trace/trace_report.h"

namespace pmp {
namespace {

using Function = TraceReport::Function;

constexpr size_t kLongestTracedName = 80;
constexpr size_t kFunctionsShown = 30;
constexpr size_t kCallersShown = 8;

std::string_view cause_name(StopCause cause) { return cause == StopCause::sample ? "breakpoint" : name_of(cause); }

Nanos mean_time(const CallStats& stats) { return static_cast<Nanos>(ratio(stats.time, stats.timed)); }

std::vector<std::pair<TracedThread, uint64_t>> busiest_threads(const Function& function) {
  std::vector<std::pair<TracedThread, uint64_t>> threads(function.traced->threads.begin(),
                                                         function.traced->threads.end());
  std::stable_sort(threads.begin(), threads.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  return threads;
}

std::string function_lines(const TraceReport& report, const Function& function, size_t most, const Style& style) {
  const bool timed = function.no_time.empty();
  const auto columns = [&](const CallStats& stats, std::string_view otherwise) {
    const bool shown = timed && stats.timed > 0;
    return fmt::format("{:>11} {:>9} {:>9}  ", with_commas(stats.calls),
                       shown ? format_duration(mean_time(stats)) : std::string(otherwise),
                       shown && stats.total > 0 ? format_duration(static_cast<Nanos>(stats.total)) : "");
  };
  std::vector<std::string> notes;
  if (!timed && function.no_time != "not timed") notes.push_back(function.no_time);
  if (function.stats.outermost < function.stats.calls)
    notes.push_back(with_commas(function.stats.calls - function.stats.outermost) + " recursive");
  if (timed && function.stats.timed < function.stats.calls)
    notes.push_back(with_commas(function.stats.timed) + " timed");
  if (function.inlined_copies > 0) notes.emplace_back("also inlined");
  std::string text = columns(function.stats, "?") + style.bold(abbreviate(function.label.name, kLongestTracedName)) +
                     "  " + style.dim(place_of(function.label)) + (notes.empty() ? "" : "  " + join(notes, ", ")) +
                     "\n";
  const auto more = [&](size_t count, std::string_view noun) {
    if (count > most) text += style.dim(fmt::format("{:35}and {}", "", plural(count - most, noun))) + "\n";
  };
  for (size_t i = 0; i < std::min(most, function.callers.size()); ++i) {
    const TraceReport::Caller& caller = function.callers[i];
    text += fmt::format("{}  from {}  {}\n", columns(caller.stats, ""),
                        abbreviate(caller.label.name, kLongestTracedName), style.dim(place_of(caller.label)));
  }
  more(function.callers.size(), "more caller");
  if (report.trace.threads.size() < 2) return text;
  const auto threads = busiest_threads(function);
  for (size_t i = 0; i < std::min(most, threads.size()); ++i)
    text +=
        fmt::format("{}  in {} ({})\n", columns({threads[i].second}, ""), threads[i].first.name, threads[i].first.tid);
  more(threads.size(), "more thread");
  return text;
}

Bytes trace_table(const TraceReport& report, const Style& style) {
  const CallTrace& trace = report.trace;
  std::string text = style.bold(
      printable(fmt::format("{} (pid {}, {}{}) · trace · {} · {} of {}", trace.program, trace.pid, trace.arch->name,
                            report.address.empty() ? "" : ", " + report.address, format_duration(trace.duration),
                            plural(report.calls, "call"), plural(report.functions.size(), "function"))));
  text += "\n\n" + style.dim("      calls  per call     total  function") + "\n";
  const size_t shown = std::min(report.functions.size(), report.limit.value_or(kFunctionsShown));
  for (size_t i = 0; i < shown; ++i)
    text += function_lines(report, report.functions[i], report.limit.value_or(kCallersShown), style);
  if (shown < report.functions.size())
    text += style.dim(
                fmt::format("and {}; --limit 0 shows all", plural(report.functions.size() - shown, "more function"))) +
            "\n";
  const Histogram& holds = trace.tally.holds;
  text += "\n" + topic_line("stops",
                            holds.count() == 0
                                ? "0"
                                : fmt::format("{} · held {} median, {} p99, {} max · {} of the run (estimated)",
                                              with_commas(holds.count()), format_duration(holds.quantile(0.5)),
                                              format_duration(holds.quantile(0.99)), format_duration(holds.max()),
                                              format_percent(trace.tally.held_share(trace.duration))),
                            style);
  if (const auto& longest = trace.tally.longest) {
    const std::string whom =
        longest->thread == Stop::kAllThreads ? "all threads" : fmt::format("thread {}", longest->thread);
    text += topic_line(
        "", fmt::format("longest: {} of {} at {}", cause_name(longest->cause), whom, format_duration(longest->time)),
        style);
  }
  if (trace.wait_status) text += topic_line("target", describe_wait_status(*trace.wait_status), style);
  return text + warning_lines(report.warnings, style);
}

Json entry_json(const Label& label, const CallStats& stats, bool timed) {
  Json json{{"name", label.name},
            {"module", label.module},
            {"file", label.file.empty() ? Json() : Json(base_name(label.file))},
            {"line", label.line == 0 ? Json() : Json(label.line)},
            {"calls", stats.calls},
            {"recursive_calls", stats.calls - stats.outermost},
            {"time", nullptr}};
  if (timed && stats.timed > 0) {
    json["time"] = {{"calls", stats.timed},
                    {"per_call_us", microseconds(ratio(stats.time, stats.timed))},
                    {"total_s", stats.total / kSecond},
                    {"self_s", stats.self / kSecond}};
  }
  return json;
}

Json function_json(const Function& function) {
  const bool timed = function.no_time.empty();
  Json json = entry_json(function.label, function.stats, timed);
  if (timed) {
    json["time"]["p50_us"] = microseconds(static_cast<double>(function.traced->times.quantile(0.5)));
    json["time"]["max_us"] = microseconds(static_cast<double>(function.traced->times.max()));
  } else {
    json["no_time"] = function.no_time;
  }
  json["symbol"] = printable(function.traced->symbol);
  json["inlined_copies"] = function.inlined_copies;
  json["callers"] = json["threads"] = Json::array();
  for (const TraceReport::Caller& caller : function.callers)
    json["callers"].push_back(entry_json(caller.label, caller.stats, timed));
  for (const auto& [thread, calls] : busiest_threads(function))
    json["threads"].push_back({{"tid", thread.tid}, {"name", thread.name}, {"calls", calls}});
  return json;
}

Json tally_json(const TraceReport& report) {
  const Tally& tally = report.trace.tally;
  Json json{
      {"count", tally.holds.count()}, {"held_share", tally.held_share(report.trace.duration)}, {"estimated", true}};
  json["hold_us"] = json_of(tally.holds);
  for (size_t cause = 0; cause <= static_cast<size_t>(StopCause::signal); ++cause)
    json["by_cause"][std::string(cause_name(static_cast<StopCause>(cause)))] = tally.by_cause[cause];
  return json;
}

Bytes trace_json(const TraceReport& report, const Style& /*style*/) {
  const CallTrace& trace = report.trace;
  Json target{
      {"kind", report.kind}, {"arch", trace.arch->name}, {"program", printable(trace.program)}, {"pid", trace.pid}};
  if (!report.address.empty()) target["address"] = report.address;
  if (trace.wait_status) {
    target["ending"] = describe_wait_status(*trace.wait_status);
    target["exit_status"] = exit_code_of(*trace.wait_status);
  }
  Json json{{"format_version", kJsonVersion},
            {"mode", "trace"},
            {"duration_s", to_seconds(trace.duration)},
            {"target", target},
            {"calls", report.calls},
            {"rows", Json::array()},
            {"stops", tally_json(report)},
            {"warnings", json_of(report.warnings)}};
  for (const Function& function : report.functions) {
    if (json["rows"].size() != report.limit) json["rows"].push_back(function_json(function));
  }
  if (!trace.failure.empty()) json["failure"] = trace.failure;
  return text_of(json);
}

/// A time that is not given is 0 here: neither format has a way to leave it out.
CallGraph graph_of(const TraceReport& report) {
  CallGraph graph{report.trace.program, true, "Calls"};
  std::map<std::tuple<std::string, std::string, std::string, uint32_t>, size_t> indexes;
  const auto index_of = [&](const Label& label) {
    const auto [entry, fresh] =
        indexes.try_emplace({label.name, label.module, label.file, label.line}, graph.functions.size());
    if (fresh) graph.functions.push_back({label.name, label.module, label.file, label.line});
    return entry->second;
  };
  std::map<size_t, CallStats> sums;
  const auto counts_of = [](const CallStats& stats) {
    return CallGraph::Counts{
        stats.calls, stats.outermost, {stats.self / kSecond, stats.calls}, {stats.total / kSecond, stats.calls}};
  };
  for (const Function& function : report.functions) {
    const size_t callee = index_of(function.label);
    for (const TraceReport::Caller& caller : function.callers) {
      for (auto [line, stats] : caller.by_line) {
        if (!function.no_time.empty()) stats.self = stats.total = 0;
        graph.edges.push_back({index_of(caller.label), callee, line, counts_of(stats)});
        sums[callee] += stats;
      }
    }
  }
  for (const auto& [index, stats] : sums) graph.functions[index].counts = counts_of(stats);
  return graph;
}

Bytes trace_pstats(const TraceReport& report, const Style& /*style*/) { return write_pstats(graph_of(report)); }
Bytes trace_callgrind(const TraceReport& report, const Style& /*style*/) { return write_callgrind(graph_of(report)); }

}  // namespace

const Writers<const TraceReport>& trace_writers() {
  static const Writers<const TraceReport> writers{
      {formats::kTable, trace_table},
      {formats::kJson, trace_json},
      {formats::kPstats, trace_pstats},
      {formats::kCallgrind, trace_callgrind},
  };
  return writers;
}

}  // namespace pmp
