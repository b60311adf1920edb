// What a comparison comes to, in sentences. The table and the page share them.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/units.h"
#include "report/diff/diff_formats.h"

namespace pmp {
namespace {

using Basis = RunComparison::Basis;

std::string describe_side(const Diff::Side& side, const RunSet& runs, bool has_times) {
  if (side.weights) return join(side.sources, ", ") + " · weights";
  std::string text = fmt::format("{} · {}", join(side.sources, ", "), plural(side.samples, "sample"));
  if (!side.timed) return text;
  const std::string length = has_times ? " in " + format_seconds(runs.duration()) : "";
  return fmt::format("{} · {} sampled{}{}", text, format_seconds(side.seconds), length,
                     side.sources.size() > 1 ? " a run" : "");
}

std::string describe_cpu(const Difference& cpu) {
  const bool is_undecided = cpu.verdict == Difference::Verdict::undecided;
  return fmt::format("{} → {} of a core: {} ({:+.1f} to {:+.1f} points)", format_percent(cpu.before),
                     format_percent(cpu.after), is_undecided ? "no clear change" : name_of(cpu.verdict),
                     cpu.interval.low * 100, cpu.interval.high * 100);
}

/// The library function that has most of a line's change, if one has.
std::string main_library_call(const Diff::Part& part, const Diff::Line& line) {
  std::map<std::string, double> changes;
  const double growth = part.basis == Basis::share ? 1 : ratio(part.seconds_after(1), part.seconds_before(1));
  for (const RunSet* side : {&part.before, &part.after}) {
    const double scale = ratio(side == &part.before ? -1 : growth, side->runs.size());
    for (const Summary* run : side->runs) {
      for (const Row& row : run->rows) {
        if (row.label.name != line.label.name) continue;
        for (const LibraryCall& call : row.library_calls) changes[call.label.short_name()] += scale * call.share.share;
      }
    }
  }
  for (const auto& [name, change] : changes) {
    if (ratio(change, line.judged().change()) > 0.5) return name;
  }
  return "";
}

std::string describe_finding(const Diff& diff, const Diff::Finding& finding) {
  const Diff::Part& part = *finding.part;
  if (finding.line == nullptr) {
    const Difference length = part.length.value_or(Difference{});
    return fmt::format("The phase of {} takes {} time: {} → {}.", part.phase, name_of(length.verdict),
                       format_seconds(length.before), format_seconds(length.after));
  }
  const Diff::Line& line = *finding.line;
  const Difference& shares = line.judged_shares();
  const bool is_whole = &part == &diff.whole();
  std::string text = diff.options.names_of({&line.label})[0];
  if (!line.label.file.empty() && diff.options.view.by == ViewOptions::By::function)
    text += fmt::format(" ({})", place_of(line.label));
  text += fmt::format(" takes {}{}: ", name_of(line.judged().verdict), &shares == &line.self ? " by itself" : "");
  const std::string times = fmt::format("{} → {}", format_seconds(part.seconds_before(shares.before)),
                                        format_seconds(part.seconds_after(shares.after)));
  if (part.basis == Basis::share) {
    text += fmt::format("{} → {} of {}", format_percent(shares.before), format_percent(shares.after),
                        is_whole ? "the run" : "its phase");
    if (diff.before.timed && diff.after.timed) text += ", " + times;
  } else if (part.basis == Basis::time_per_run) {
    text += times + " a run";
  } else {
    const Difference cpu = part.cpu.value_or(Difference{});
    text += fmt::format("{} → {} of a core{}", format_percent(shares.before * cpu.before),
                        format_percent(shares.after * cpu.after), is_whole ? "" : " in its phase");
  }
  const std::string call = main_library_call(part, line);
  return text + (call.empty() ? "." : fmt::format(", mostly in {}.", call));
}

/// The first finding, and those that are more than its echo: when one share grows, the others have to shrink.
std::vector<Diff::Finding> main_findings(const Diff& diff) {
  constexpr size_t kMostFindings = 3;
  constexpr double kLeastOfFirst = 0.15;
  std::vector<Diff::Finding> chosen;
  for (const Diff::Finding& finding : diff.findings) {
    const Diff::Finding& first = diff.findings[0];
    const auto direction = [](const Diff::Finding& each) {
      return each.line == nullptr ? each.part->length.value_or(Difference{}).direction()
                                  : each.line->judged().direction();
    };
    const bool is_echo = finding.line != nullptr && direction(finding) != direction(first) &&
                         (finding.part->basis == Basis::share || 2 * finding.rank < first.rank);
    if (!is_echo && finding.rank >= kLeastOfFirst * first.rank && chosen.size() < kMostFindings)
      chosen.push_back(finding);
  }
  return chosen;
}

/// With two functions in a busy loop, shares can't say whether one has become slower or the other faster.
const Diff::Line* rival_of_lead(const Diff& diff) {
  constexpr double kAsFar = 0.85;
  if (diff.findings.empty()) return nullptr;
  const Diff::Finding& lead = diff.findings[0];
  if (lead.line == nullptr || lead.part->basis != Basis::share) return nullptr;
  for (const Diff::Line& line : lead.part->lines) {
    if (line.is_cause() && -line.judged().change() / lead.line->judged().change() >= kAsFar) return &line;
  }
  return nullptr;
}

std::string describe_no_finding(const Diff& diff) {
  if (std::ranges::any_of(diff.lines, [](const Diff::Line& line) { return line.judged().direction() != 0; }))
    return "No change was found in this table, but --by function shows one in a single function.";
  const std::optional<Diff::Finding> near = diff.nearest_to_a_change();
  if (!near) return "No change was found in any function.";
  return fmt::format("No change was found, but {} is near to one: {} → {} of {}. Record for longer to decide.",
                     diff.options.names_of({&near->line->label})[0], format_percent(near->line->self.before),
                     format_percent(near->line->self.after), near->part == &diff.whole() ? "the run" : "its phase");
}

std::string describe_range(TimeRange range) {
  return fmt::format("{} to {}", format_duration(range.from), format_duration(range.to));
}

}  // namespace

std::vector<Topic> findings_of(const Diff& diff) {
  std::vector<Topic> topics;
  const Diff::Part& whole = diff.whole();
  if (whole.cpu) {
    topics.push_back({"cpu", describe_cpu(*whole.cpu)});
    for (const Diff::Part& part : diff.parts) {
      if (whole.cpu->direction() == 0 && part.cpu && part.cpu->direction() != 0)
        topics.push_back({"", fmt::format("in the phase of {}, {}", part.phase, describe_cpu(*part.cpu))});
    }
  }
  if (whole.ran_to_end() && diff.options.view.from == 0 && diff.options.view.to == kNever) {
    topics.push_back({"", fmt::format("{} → {} in all, until the program ended", format_seconds(diff.before.seconds),
                                      format_seconds(diff.after.seconds))});
  }
  if (!diff.has_intervals()) return topics;
  const char* name = "change";
  for (const Diff::Finding& finding : main_findings(diff))
    topics.push_back({std::exchange(name, ""), describe_finding(diff, finding)});
  if (diff.findings.empty()) topics.push_back({name, describe_no_finding(diff)});
  if (const Diff::Line* rival = rival_of_lead(diff)) {
    topics.push_back({"", fmt::format("The share of {} has moved as far the other way, so it may be the cause instead.",
                                      diff.options.names_of({&rival->label})[0])});
  }
  return topics;
}

std::string title_of(const Diff::Part& part) {
  if (part.phase.empty()) return "whole run";
  return fmt::format("phase of {} · {} before, {} after", part.phase, describe_range(part.ranges.front()),
                     describe_range(part.ranges[part.before.runs.size()]));
}

std::vector<Topic> sides_of(const Diff& diff) {
  const Diff::Part& whole = diff.whole();
  return {{"before", describe_side(diff.before, whole.before, whole.cpu.has_value())},
          {"after", describe_side(diff.after, whole.after, whole.cpu.has_value())}};
}

std::vector<Topic> conclusions_of(const Diff& diff) {
  if (!diff.has_intervals()) return {{"result", "Weights can't say which of these differences are real."}};
  std::vector<Topic> topics{{"result", fmt::format("The intervals hold for all rows together. \"Same\" is within ±{}.",
                                                   format_points(diff.same_within))}};
  const auto detectable_in = [](const Diff::Part& part) {
    double widest = 0;
    for (const Diff::Line& line : part.lines) widest = std::max({widest, line.self.detectable, line.total.detectable});
    return widest * 100;
  };
  std::vector<std::string> limits;
  for (const Diff::Part& part : diff.parts) {
    const std::string where = part.phase.empty() ? "the whole run" : "the phase of " + part.phase;
    limits.push_back(fmt::format("{:.1f} points{}", detectable_in(part), diff.parts.size() > 1 ? " in " + where : ""));
  }
  topics.push_back(
      {"limit", fmt::format("In any row, these runs could have seen a difference of {}; less in small rows.",
                            join(limits, ", "))});
  const size_t runs_before = diff.before.sources.size();
  std::vector<std::string> lone;
  for (const LonePhase& phase : diff.lone_phases) {
    const std::string& source =
        phase.run < runs_before ? diff.before.sources[phase.run] : diff.after.sources[phase.run - runs_before];
    lone.push_back(fmt::format("{} ({} of {})", phase.name, describe_range(phase.range), source));
  }
  if (!lone.empty()) topics.insert(topics.begin(), {"phases", "Not found in every run: " + join(lone, ", ") + "."});
  if (runs_before == 1 && diff.after.sources.size() == 1) {
    topics.push_back(
        {"", "One run a side says nothing of the noise between runs; give several with --before and --after."});
  }
  return topics;
}

}  // namespace pmp
