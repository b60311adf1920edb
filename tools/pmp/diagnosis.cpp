#include "pmp/diagnosis.h"

#include <unistd.h>

#include <cmath>

#include <fmt/format.h>
#include "base/file.h"
#include "base/units.h"
#include "capture/agent/agent_files.h"
#include "report/checks/codes.h"
#include "report/formats/json_parts.h"
#include "report/model/remark_text.h"

namespace pmp {
namespace {

std::string as_shell_word(const std::string& word) {
  const bool plain = word.find_first_of(" \t|&;<>()$`\\\"'*?[]#~{}!") == std::string::npos;
  return plain ? word : "'" + escape_each(word, "'", [](char /*quote*/) { return "'\\''"; }) + "'";
}

/// The run that the same options would give.
std::string command_for(const Arguments& arguments, const Facts& facts, bool waits, double rate) {
  constexpr double kWantedSamples = 900;
  const RemoteOptions& remote = arguments.remote;
  std::string command = remote.address.empty() ? "pmp attach" : "pmp remote " + as_shell_word(remote.address);
  const auto add = [&](std::string_view option, const std::string& value) {
    if (!value.empty()) command += fmt::format(" {} {}", option, as_shell_word(value));
  };
  add("--name", arguments.choice.name);
  if (arguments.choice.pid != 0)
    add("--pid",
        facts.has(fact::kPid) ? std::to_string(facts.number(fact::kPid)) : std::to_string(arguments.choice.pid));
  if (remote.transport.baud != TransportOptions::kUsualBaud) add("--baud", std::to_string(remote.transport.baud));
  if (remote.transport.ssh != TransportOptions().ssh) add("--ssh", remote.transport.ssh);
  for (const std::string& each : remote.monitor) add("--monitor", each);
  for (const Range& range : remote.ram) add("--ram", fmt::format("{:#x}:{:#x}", range.start, range.size()));
  if (remote.method != RemoteOptions::Method::automatic && facts.has(fact::kPid)) {
    add("--stop", facts.name(fact::kStopMethod));
  }
  add("--agent-dir", remote.agent_directory);
  if (remote.no_agent) command += " --no-agent";
  if (remote.no_halt) command += " --no-halt";
  if (remote.no_verify) command += " --no-verify";
  add("--exe", arguments.paths.exe);
  add("--sysroot", arguments.paths.sysroot);
  for (const std::string& directory : arguments.paths.debug_dirs) add("--debug-dir", directory);
  if (waits) add("--mode", "wall");
  add("-d", fmt::format("{:.0f}", std::max(10.0, std::ceil(kWantedSamples / rate / 10) * 10)));
  return command;
}

/// Gives the rate that a run would have by default.
double add_holds(Diagnosis& diagnosis, const Report& report) {
  const Summary& summary = report.summary;
  const double usual_rate = SamplingOptions().rate;
  const Histogram& holds = summary.tally.holds;
  const uint64_t stops = summary.tally.by_cause[static_cast<size_t>(StopCause::sample)];
  if (stops == 0) {
    diagnosis.findings.push_back({"hold", "none: no sample needed a stop"});
    return usual_rate;
  }
  const Nanos typical = summary.tally.typical_of(holds);
  double rate = kUsualOverhead / to_seconds(std::max(typical, kMicrosecond));
  // A link can be slower than the holds are long.
  const double achieved = summary.achieved_rate();
  if (achieved > 0 && achieved < 0.8 * std::min(rate, usual_rate)) rate = achieved;
  const std::string kind = summary.tally.has_percentiles
                               ? fmt::format("median, {} p90", format_duration(holds.quantile(0.9)))
                               : "on average";
  diagnosis.findings.push_back(
      {"hold", fmt::format("{} {}, in {}{}", format_duration(typical), kind, plural(holds.count(), "stop"),
                           report.holds_are_estimated() ? " (estimated)" : "")});
  diagnosis.findings.push_back(
      {"rate", fmt::format("up to {} with the target held for 10% of its time", format_rate(rate))});
  diagnosis.figures.insert(diagnosis.figures.end(),
                           {{"hold_us", ratio(typical, kMicrosecond)}, {"usable_rate_hz", rate}});
  return std::min(rate, usual_rate);
}

void add_files(Diagnosis& diagnosis, const Summary& summary) {
  const Facts& facts = summary.profile.facts;
  for (const std::string& name : facts.list(fact::kWithoutSymbols))
    diagnosis.without_symbols.push_back(printable(name));
  for (const std::string& name : facts.list(fact::kWithoutTables)) diagnosis.without_tables.push_back(printable(name));
  if (summary.samples == 0) return;
  const auto& nameless = diagnosis.without_symbols;
  diagnosis.findings.push_back({"names", nameless.empty()
                                             ? "every file in the stacks has its symbols"
                                             : "no symbols but the exported ones in " + join(nameless, ", ")});
  diagnosis.findings.push_back({"tables", diagnosis.without_tables.empty()
                                              ? "every file in the stacks has unwind tables"
                                              : fmt::format("no unwind tables in {}, so pmp reads the code",
                                                            join(diagnosis.without_tables, ", "))});
  diagnosis.findings.push_back(
      {"stacks", fmt::format("{} of {} whole", with_commas(summary.complete), with_commas(summary.samples))});
  diagnosis.figures.emplace_back("whole_share", ratio(summary.complete, summary.samples));
  if (!nameless.empty()) {
    diagnosis.advice.emplace_back(
        "For all names and lines, give unstripped copies with --exe or --sysroot, or debug files with --debug-dir.");
  }
}

Bytes write_diagnosis_text(const Diagnosis& diagnosis, const Style& style) {
  std::string lines;
  for (const Topic& finding : diagnosis.findings) lines += topic_line(finding.name, finding.text, style);
  lines += "\n";
  for (const std::string& each : diagnosis.advice) lines += topic_line("advice", each, style);
  return lines + topic_line("next", diagnosis.next, {style.colour, 0});
}

Bytes write_diagnosis_json(const Diagnosis& diagnosis, const Style& /*style*/) {
  Json document{{"format_version", kJsonVersion}, {"works", diagnosis.works}, {"notes", Json::array()}};
  for (const Topic& finding : diagnosis.findings) {
    finding.name == "note" ? document["notes"].push_back(finding.text) : void(document[finding.name] = finding.text);
  }
  for (const auto& [name, value] : diagnosis.figures) document[name] = value;
  document["without_symbols"] = diagnosis.without_symbols;
  document["without_unwind_tables"] = diagnosis.without_tables;
  document["advice"] = diagnosis.advice;
  document["next"] = diagnosis.next;
  return text_of(document);
}

/// gdbserver's own stops are right for one busy thread, and for little else.
std::string agent_advice(const Summary& summary) {
  return summary.profile.catalog.threads.size() > 1
             ? "For a program with several threads, use --stop agent: its stops are far shorter, and its shares are "
               "not biased. It puts a small program on the board for the time of the run."
             : "For one thread, gdbserver's own stops will do. If it makes many system calls, use --stop agent.";
}

}  // namespace

Diagnosis diagnose(const Report& report, const Arguments& arguments, const std::vector<std::string>& problems) {
  const Summary& summary = report.summary;
  const Facts& facts = summary.profile.facts;
  Diagnosis diagnosis;
  const auto add = [&](const char* topic, const std::string& text) {
    diagnosis.findings.push_back({topic, printable(text)});
  };
  const bool remote = !arguments.remote.address.empty();
  add("stub", remote ? facts.text(fact::kStub) + " at " + arguments.remote.address : "none: ptrace on this machine");
  add("program", facts.text(fact::kProgram) +
                     (facts.has(fact::kPid) ? ", pid " + std::to_string(facts.number(fact::kPid)) : ", on bare metal"));
  add("cpu", facts.text(fact::kArch));
  if (remote) {
    const auto bytes = link_bytes_per_sample(summary.profile);
    add("link", fmt::format("{} round trip{}", format_duration(facts.number(fact::kRoundTrip)),
                            bytes ? fmt::format(", {:.0f} bytes a sample", *bytes) : ""));
    diagnosis.figures.emplace_back("round_trip_us", ratio(facts.number(fact::kRoundTrip), kMicrosecond));
  }
  add("method", facts.has(fact::kStopMethod) ? facts.name(fact::kStopMethod) + ": " + describe_stop_reason(facts)
                                             : "thread: one running thread at a time");
  const double rate = add_holds(diagnosis, report);
  add_files(diagnosis, summary);
  for (const std::string& note : describe_remarks(facts, fact::kStubNotes)) add("note", note);

  for (const Warning& warning : report.warnings) {
    // Those that come of the run's being short, or that are said above.
    if (!warning.is_one_of({warning::kFewSamples, warning::kCorrelated, warning::kPhases, warning::kRateNotReached,
                            warning::kUnknownFrames})) {
      diagnosis.advice.push_back(warning.message);
    }
  }
  if (summary.profile.is_stopped_by_stub() && facts.has(fact::kPid))
    diagnosis.advice.emplace_back(agent_advice(summary));
  const bool waits = summary.blocked_weight > 0 &&
                     summary.weight - summary.blocked_weight < 0.05 * static_cast<double>(summary.duration);
  if (waits) diagnosis.advice.emplace_back("The program was waiting nearly all the time; --mode wall shows where.");
  if (remote && !facts.has(fact::kStubStays)) {
    diagnosis.advice.emplace_back(
        "The stub ends when its client has gone, so start it again. gdbserver --multi stays up.");
  }
  for (const std::string& problem : problems) diagnosis.advice.push_back(printable(problem));
  diagnosis.works = problems.empty() && summary.samples > 0;
  diagnosis.next = printable(command_for(arguments, facts, waits, rate));
  return diagnosis;
}

Diagnosis diagnose_this_machine() {
  Diagnosis diagnosis;
  const std::string scope(trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0")));
  std::string reach = geteuid() == 0 ? "any process" : "your own processes";
  if (scope == "3" || (scope != "0" && geteuid() != 0)) {
    reach = fmt::format("{} (kernel.yama.ptrace_scope is {})", scope == "1" ? "only what pmp run starts" : "nothing",
                        scope);
    diagnosis.advice.emplace_back(scope == "3" ? "Tracing is off until the next boot. Remote targets still work."
                                               : "For pmp attach, use sudo, or sysctl kernel.yama.ptrace_scope=0.");
  }
  const std::vector<std::string> agents = agent::carried_agents();
  const std::string cache = cache_directory("files");
  diagnosis.findings = {{"ptrace", "pmp may profile " + reach},
                        {"cpus", "pmp knows " + arch_names()},
                        {"agents", agents.empty() ? "none" : "for " + join(agents, ", ")},
                        {"cache", cache.empty() ? "none, so files are downloaded each time" : printable(cache)}};
  if (cache.empty()) diagnosis.advice.emplace_back("Set XDG_CACHE_HOME to a directory that can be written.");
  diagnosis.next = "pmp doctor ADDRESS, or pmp doctor --pid PID";
  return diagnosis;
}

const Writers<const Diagnosis>& diagnosis_writers() {
  static const Writers<const Diagnosis> writers{
      {formats::kTable, write_diagnosis_text},
      {formats::kJson, write_diagnosis_json},
  };
  return writers;
}

}  // namespace pmp
