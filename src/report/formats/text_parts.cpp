#include "report/formats/text_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/units.h"
#include "report/checks/codes.h"
#include "report/formats/row_text.h"
#include "report/model/doing.h"
#include "report/model/pools.h"
#include "report/model/remark_text.h"
#include "report/model/truncation.h"

namespace pmp {
namespace {

constexpr size_t kTopicWidth = 9;

std::string histogram_lines(const std::vector<Histogram::Bar>& bars) {
  constexpr double kLongestBar = 40;
  uint64_t highest = 0;
  for (const Histogram::Bar& bar : bars) highest = std::max(highest, bar.count);
  std::string text;
  for (const Histogram::Bar& bar : bars) {
    text += fmt::format("{:{}}{:>7} – {:<7} {:>8} ", "", kTopicWidth, format_duration(bar.from),
                        format_duration(bar.to), with_commas(bar.count));
    for (auto blocks = static_cast<int>(std::ceil(ratio(bar.count, highest) * kLongestBar)); blocks > 0; --blocks)
      text += "█";
    text = std::string(text.substr(0, text.find_last_not_of(' ') + 1)) + "\n";
  }
  return text;
}

std::string stop_lines(const Report& report, const Style& style) {
  const Summary& summary = report.whole();
  const Tally& tally = summary.tally;
  const Catalog& catalog = summary.profile.catalog;
  if (!tally.longest) return summary.profile.is_ordered() ? topic_line("stops", "0", style) : "";
  const double held = tally.held_share(summary.duration);
  // A dump has one moment, and no duration.
  const std::string of_run =
      summary.duration > kMicrosecond ? fmt::format(" · {:.{}f}% of the run", held * 100, held < 0.01 ? 2 : 1) : "";
  std::string text = topic_line(
      "stops", describe_holds(tally, tally.holds) + of_run + (report.holds_are_estimated() ? " (estimated)" : ""),
      style);
  const Stop& longest = *tally.longest;
  const std::string whom =
      longest.thread == Stop::kAllThreads ? "all threads" : thread_title(catalog.threads[longest.thread]);
  if (longest.cause == StopCause::lost_link) {
    text += topic_line("",
                       fmt::format("longest: {} while the link was lost, at {}", format_duration(longest.length),
                                   format_duration(longest.time)),
                       style);
  } else if (tally.has_percentiles) {
    text += topic_line(
        "", fmt::format("longest: {} of {} at {}", name_of(longest.cause), whom, format_duration(longest.time)), style);
  }
  if (!tally.has_percentiles)
    text += topic_line("", "by the target's own counters; this link hides how long each single stop was", style);
  if (report.options.histogram) text += histogram_lines(tally.bars());
  // Where every stop held all threads, their lines would only repeat the first.
  if (tally.by_thread.empty() || (!report.options.histogram && !report.options.view.split_threads)) return text;
  for (const auto& [thread, share] : summary.threads) {
    const Histogram own = tally.of_thread(thread);
    if (own.count() > 0)
      text += topic_line("", fmt::format("{}: {}", thread_title(catalog.threads[thread]), describe_holds(tally, own)),
                         style);
  }
  return text;
}

std::string stack_line(const Summary& summary) {
  std::string text = fmt::format("{} complete", with_commas(summary.complete));
  if (summary.complete < summary.samples) {
    text +=
        fmt::format(", {} truncated ({})", with_commas(summary.samples - summary.complete), truncation_reason(summary));
  }
  const auto add = [&](uint64_t count, std::string_view what) {
    if (count > 0) text += fmt::format(" · {} {}", with_commas(count), what);
  };
  add(summary.scanned, "with a frame found by scanning");
  add(summary.reused, "reused while asleep");
  add(summary.profile.facts.count(fact::kLost), "lost");
  return text;
}

std::string describe_load(const Summary& summary) {
  const Accounts& accounts = summary.accounts;
  const double cores = ratio(summary.weight / (1 - accounts.missing_share), summary.duration);
  const std::string load =
      cores >= 0.995 ? fmt::format("{:.1f} cores busy", cores) : fmt::format("{:.2g}% of a core", cores * 100);
  // The kernel's split is of the whole run, and means little until it has a few steps.
  const bool has_split =
      accounts.kernel_share && summary.duration == summary.profile.duration && accounts.cpu_time > 100 * kMillisecond;
  return has_split ? fmt::format("{}, {:.0f}% in the kernel", load, *accounts.kernel_share * 100) : load;
}

/// The CPU time that a run over several processes has no samples for.
std::string unsampled_line(const Summary& summary) {
  const Facts& facts = summary.profile.facts;
  std::vector<std::string> parts;
  const auto add = [&](Nanos time, std::string_view where) {
    if (time >= kMillisecond) parts.push_back(fmt::format("{} {}", format_duration(time), where));
  };
  add(facts.number(fact::kKernelThreadTime), "in kernel threads");
  add(facts.number(fact::kRefusedTime), "in processes that pmp may not trace");
  add(facts.number(fact::kCrowdedOutTime), "in processes that pmp had no room for");
  add(facts.number(fact::kProfilerTime), summary.profile.is_remote() ? "in the agent and gdbserver" : "in pmp");
  std::string text = parts.empty() ? "" : "not sampled: " + join(parts, ", ");
  if (!facts.has(fact::kMachineCpuTime)) return text;
  return fmt::format("{} in all, with interrupts and processes too short to see · {} in the sampled processes{}{}",
                     format_duration(facts.number(fact::kMachineCpuTime)),
                     format_duration(facts.number(fact::kCpuTime)), text.empty() ? "" : " · ", text);
}

/// What the run cost the program, where the line about the stops does not say it all.
std::string cost_line(const Summary& summary) {
  constexpr double kNotable = 0.005;
  constexpr double kNotableDoubt = 0.01;
  const Profile& profile = summary.profile;
  const double overhead = overhead_share(profile, summary.tally, summary.duration);
  std::vector<std::string> parts;
  const double held = summary.tally.held_share(summary.duration);
  const double highest = highest_overhead_share(profile, summary.tally, summary.duration);
  if (highest - overhead > std::max(kNotableDoubt, overhead / 4)) {
    parts.push_back(
        fmt::format("the program lost {} of its time, or {} if its longer waits for a CPU are pmp's doing too",
                    format_percent(overhead), format_percent(highest)));
  } else if (std::abs(overhead - held) > kNotable) {
    const bool slept = held_asleep_share(profile) > (held - overhead) / 2;
    const char* why_less = slept ? ", as many stops found it asleep" : ", as its other threads kept up their work";
    parts.push_back(fmt::format("the program lost about {} of its time{}", format_percent(overhead),
                                overhead > held ? " in all" : why_less));
  }
  if (const std::optional<double> used = stub_cpu_share(profile)) {
    const char* who = profile.is_stopped_by_stub() ? "gdbserver" : "gdbserver and the agent";
    parts.push_back(fmt::format("{} used {} of one core", who, format_percent(*used)));
  }
  return join(parts, " · ");
}

bool is_caveat(const Warning& warning) {
  return warning.is_one_of({warning::kUnseenTime, warning::kSyscallBias, warning::kLateStops});
}

}  // namespace

std::string describe_holds(const Tally& tally, const Histogram& holds) {
  if (!tally.has_percentiles)
    return fmt::format("{} · held {} on average", with_commas(holds.count()), format_duration(tally.mean_of(holds)));
  return fmt::format("{} · held {} median, {} p99, {} max", with_commas(holds.count()),
                     format_duration(holds.quantile(0.5)), format_duration(holds.quantile(0.99)),
                     format_duration(holds.max()));
}

std::vector<Topic> run_topics(const Summary& summary) {
  const Facts& facts = summary.profile.facts;
  std::vector<Topic> topics;
  const auto add = [&](FactKey key, std::string name, std::string text) {
    if (facts.has(key)) topics.push_back({std::move(name), std::move(text)});
  };
  if (!summary.profile.has_weights()) topics.push_back({"stacks", stack_line(summary)});
  if (std::string line = unsampled_line(summary); !line.empty()) topics.push_back({"cpu", std::move(line)});
  if (const Accounts& accounts = summary.accounts; !accounts.shortfalls.empty() && !accounts.is_clearly_short())
    topics.push_back({"cpu", "the samples lack " + accounts.describe_shortfalls()});
  add(fact::kStopMethod, "method", fmt::format("{}: {}", facts.name(fact::kStopMethod), describe_stop_reason(facts)));
  if (const std::optional<double> bytes = link_bytes_per_sample(summary.profile))
    add(fact::kLinkBytes, "link", fmt::format("{} bytes per sample", with_commas(std::llround(*bytes))));
  if (std::string line = cost_line(summary); !line.empty() && summary.duration > kMicrosecond)
    topics.push_back({"cost", std::move(line)});
  const std::string rtos = printable(facts.text(fact::kRtos));
  add(fact::kRtos, "tasks",
      rtos == "server" ? "as the server lists them"
                       : fmt::format("from the lists of the {} kernel; --threads shows each", rtos));
  for (const std::string& note : describe_remarks(facts, fact::kStubNotes)) add(fact::kStubNotes, "stub", note);
  add(fact::kRestarted, "calls",
      fmt::format("{} restarted unseen after a stop", with_commas(facts.count(fact::kRestarted))));
  add(fact::kInterruptedAtEnds, "calls",
      fmt::format("{} may have failed with EINTR when gdbserver attached and detached, which stops every thread",
                  with_commas(facts.count(fact::kInterruptedAtEnds))));
  add(fact::kGapTime, "gaps",
      fmt::format("{} without a link, not counted; {}", format_duration(facts.number(fact::kGapTime)),
                  plural(facts.count(fact::kGaps), "reconnection")));
  add(fact::kPausedTime, "paused", format_duration(facts.number(fact::kPausedTime)) + ", not counted");
  add(fact::kEnding, "target", facts.text(fact::kEnding));
  for (const std::string& note : facts.list(fact::kNote)) add(fact::kNote, "note", note);
  return topics;
}

std::string program_of(const Profile& profile) {
  return profile.facts.has(fact::kProgram) ? printable(profile.facts.text(fact::kProgram)) : "program";
}

std::vector<std::string> headline_parts(const Summary& summary) {
  const Profile& profile = summary.profile;
  const Facts& facts = profile.facts;
  std::vector<std::string> details;
  if (facts.has(fact::kPid)) details.push_back("pid " + std::to_string(facts.number(fact::kPid)));
  if (facts.has(fact::kRuns)) details.push_back(plural(facts.count(fact::kRuns), "run"));
  for (const auto key : {fact::kArch, fact::kAddress}) {
    if (facts.has(key)) details.push_back(facts.text(key));
  }
  for (const std::string& format : facts.list(fact::kImported)) details.push_back(format);
  std::vector<std::string> parts{printable(join(details, ", "))};
  if (profile.is_ordered() || facts.has(fact::kMode)) parts.emplace_back(profile.is_wall() ? "wall" : "cpu");
  if (profile.has_weights()) {
    const std::string unit = profile.is_timed() ? "" : facts.text(fact::kWeightUnit);
    parts.push_back(fmt::format("a weight of {}{}{}", format_amount(profile, summary.seconds()),
                                unit.empty() ? "" : " ", printable(unit)));
  } else if (!profile.is_ordered()) {
    parts.push_back(plural(summary.samples, "sample"));
  } else {
    parts.push_back(format_duration(summary.duration));
    parts.push_back(fmt::format("{} at {}", plural(summary.samples, "sample"), format_rate(summary.achieved_rate())));
    if (!profile.is_wall() && summary.samples > 0) parts.push_back(describe_load(summary));
  }
  return parts;
}

std::string headline(const Summary& summary) {
  std::vector<std::string> parts = headline_parts(summary);
  parts[0] = fmt::format("{} ({})", program_of(summary.profile), parts[0]);
  return join(parts, " · ");
}

std::string headline_lines(const Summary& summary, const Style& style) {
  constexpr std::string_view kDot = " · ";
  const std::string text = headline(summary);
  // A line breaks between two parts if it can.
  const size_t last_fitting = text.rfind(kDot, first_letters(text, text_width(style)).size());
  if (display_width(text) <= text_width(style) || last_fitting == std::string::npos)
    return style.bold(wrapped(text, text_width(style))) + "\n";
  return style.bold(text.substr(0, last_fitting) + "\n" +
                    wrapped(text.substr(last_fitting + kDot.size()), text_width(style))) +
         "\n";
}

std::string wrapped(std::string_view text, size_t width, size_t indent) {
  std::string result;
  size_t column = indent;
  for (const std::string_view word : split(text, ' ')) {
    if (width > 0 && column > indent && column + 1 + display_width(word) > width) {
      result += "\n" + std::string(indent, ' ');
      column = indent;
    }
    const std::string_view gap = column > indent ? " " : "";
    result.append(gap).append(word);
    column += gap.size() + display_width(word);
  }
  return result;
}

std::string topic_line(std::string_view topic, std::string_view text, const Style& style) {
  const std::string name = padded(topic, kTopicWidth);
  return (topic == "warning" ? style.paint("33", name) : style.dim(name)) +
         wrapped(printable(text), style.width, kTopicWidth) + "\n";
}

std::string warning_lines(const std::vector<Warning>& warnings, const Style& style) {
  std::string text;
  for (const Warning& warning : warnings)
    text += topic_line("warning", fmt::format("{} [{}]", warning.message, warning.code.name), style);
  return text;
}

std::string caveats(const Report& report, const Style& style) {
  std::vector<Warning> warnings = report.warnings;
  std::erase_if(warnings, std::not_fn(is_caveat));
  return warnings.empty() ? "" : warning_lines(warnings, {style.colour, text_width(style)}) + "\n";
}

std::string idle_note(const Report& all, const Report& shown, const Style& style) {
  constexpr size_t kMostNamed = 4;
  const std::vector<Id>& hidden = shown.options.view.hidden_threads;
  if (hidden.empty()) return "";
  const Profile& profile = all.summary.profile;
  const Pools pools(profile.catalog);
  Doings doings(profile, all.options.view);
  std::map<Id, std::map<Id, double>> stacks;
  for (const StackTotal& stack : all.summary.stacks) stacks[stack.thread][stack.stack] += stack.weight;
  std::vector<std::string> names;
  for (const Id thread : hidden) {
    const std::string name = fmt::format("{} in {}", pools.name_of(profile.catalog.threads[thread]),
                                         doings.of(heaviest_of(stacks[thread]), false).function.short_name());
    if (std::ranges::count(names, name) == 0 && names.size() <= kMostNamed)
      names.push_back(names.size() < kMostNamed ? name : "others");
  }
  return style.dim(wrapped(
             fmt::format("The shares leave out {} that slept in one place throughout ({}); --idle includes them.",
                         plural(hidden.size(), "idle thread"), join(names, ", ")),
             text_width(style))) +
         "\n\n";
}

std::string footer(const Report& report, const Style& style) {
  std::string text = stop_lines(report, style);
  for (const Topic& topic : run_topics(report.whole())) text += topic_line(topic.name, topic.text, style);
  std::vector<Warning> warnings = report.warnings;
  std::erase_if(warnings, is_caveat);
  return text + warning_lines(warnings, style);
}

std::string format_interval(const Interval& interval) {
  return fmt::format("{:5.1f} – {:<5}", interval.low * 100, fmt::format("{:4.1f}", interval.high * 100));
}

std::string format_interval(const Estimate& estimate) {
  const std::string text = format_interval(estimate.run_interval);
  return estimate.has_interval() ? text : padded("", display_width(text));
}

std::string format_amount(const Profile& profile, double amount) {
  if (profile.is_timed()) return format_seconds(amount);
  if (amount < 100) return fmt::format("{:.3g}", amount);
  if (amount < 1e6) return with_commas(std::llround(amount));
  constexpr std::string_view kPrefixes = "kMGTPE";
  size_t prefix = 0;
  for (amount /= 1000; amount >= 999.5 && prefix + 1 < kPrefixes.size(); amount /= 1000) ++prefix;
  return fmt::format("{:.3g} {}", amount, kPrefixes[prefix]);
}

std::string_view amount_title(const Profile& profile) {
  if (profile.is_timed()) return "time";
  return profile.has_weights() ? "weight" : "samples";
}

std::string place_of(const Label& label) {
  if (label.file.empty()) return label.module;
  return label.line == 0 ? std::string(base_name(label.file)) : fmt::format("{}:{}", base_name(label.file), label.line);
}

std::string padded(std::string_view text, size_t width) {
  return std::string(text) + std::string(width - std::min(width, display_width(text)), ' ');
}

}  // namespace pmp
