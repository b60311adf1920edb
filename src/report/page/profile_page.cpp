// The data of the page of one profile.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/units.h"
#include "report/formats/instruction_table.h"
#include "report/formats/json_text.h"
#include "report/formats/latency.h"
#include "report/formats/profile_formats.h"
#include "report/model/annotation.h"
#include "report/model/idle_threads.h"
#include "report/model/pools.h"
#include "report/page/page_data.h"
#include "report/page/source_text.h"

namespace pmp {
namespace {

/// Each file's sampled lines, with some around them and back to the head of their function.
std::string json_sources(const CallTree& tree, const Report& report) {
  constexpr uint32_t kAround = 3;
  constexpr uint32_t kLongestHead = 60;
  std::vector<std::set<uint32_t>> wanted(tree.files.size());
  for (const CallTree::Site& site : tree.sites) {
    if (site.line == 0 || report.options.no_source) continue;
    const Label& label = tree.labels[site.label];
    uint32_t first = site.line - std::min(site.line - 1, kAround);
    if (label.file == tree.files[site.file] && label.line != 0 && label.line < first &&
        first - label.line <= kLongestHead)
      first = label.line;
    for (uint32_t line = first; line - first <= site.line - first + kAround; ++line) wanted[site.file].insert(line);
  }
  const Facts& facts = report.summary.profile.facts;
  size_t file = 0;
  return json_array(tree.files, [&](const std::string& path) {
    const std::set<uint32_t>& lines = wanted[file++];
    const auto source = lines.empty() ? std::nullopt : read_source(path, lines, report.options.source_dirs);
    const auto write_line = [](const auto& line) {
      return fmt::format("[{},{}]", line.first, json_string(line.second));
    };
    return fmt::format(R"({{"path":{},"newer":{},"lines":{}}})", json_string(path),
                       source && facts.has(fact::kStartedAt) && source->modified > facts.number(fact::kStartedAt),
                       source ? json_array(source->lines, write_line) : "null");
  });
}

std::string json_stalls(const Summary& summary, std::map<Id, Id>& tracks, Id steps) {
  constexpr uint64_t kMostSamples = 2'000'000;
  constexpr size_t kMostStalls = 300;
  std::vector<Stall> stalls = summary.samples > kMostSamples ? std::vector<Stall>() : find_stalls(summary);
  std::erase_if(stalls, [&](const Stall& stall) { return !tracks.contains(stall.thread); });
  stalls.resize(std::min(stalls.size(), kMostStalls));
  const auto step_of = [&](Nanos time) { return std::llround(ratio(time - summary.from, summary.duration) * steps); };
  return json_array(stalls, [&](const Stall& stall) {
    std::vector<std::string> lines{fmt::format("{} in {}", format_duration(stall.length), stall.function.short_name()),
                                   describe_state(stall)};
    for (const Stall::Other& other : stall.meanwhile) lines.push_back(describe_other(other));
    lines.resize(std::min<size_t>(lines.size(), 5));
    return fmt::format(R"({{"track":{},"from":{},"to":{},"lines":{}}})", tracks[stall.thread], step_of(stall.from),
                       step_of(stall.from + stall.length), json_strings(lines));
  });
}

/// With the shares of the whole run.
std::string json_listings(const Summary& summary, const Report& report) {
  constexpr size_t kMostInPage = 40;
  const Catalog& catalog = summary.profile.catalog;
  std::vector<Annotation> annotations =
      report.options.no_source ? std::vector<Annotation>() : annotate(summary, [](Id /*any*/) { return true; });
  annotations.resize(std::min(annotations.size(), kMostInPage));
  return json_array(annotations, [&](const Annotation& annotation) {
    const auto write_instruction = [&](const Catalog::Instruction& instruction) {
      double weight = 0;
      if (const auto stacks = annotation.sampled.find(&instruction); stacks != annotation.sampled.end()) {
        for (const Id stack : stacks->second.total) weight += summary.stacks[stack].weight;
      }
      return fmt::format(R"(["{:x}",{},{},{},{:.4g}])", instruction.address, json_string(instruction.text),
                         json_string(base_name(catalog.files[instruction.file])), instruction.line,
                         weight / summary.weight);
    };
    return fmt::format(R"({{"functions":{},"instructions":{}}})",
                       json_array(annotation.functions, [&](Id id) { return json_string(catalog.functions[id].name); }),
                       json_array(annotation.listing->instructions, write_instruction));
  });
}

/// For each track its pool, and whether it is idle.
std::string json_threads(const Summary& summary) {
  const Pools pools(summary.profile.catalog);
  const std::vector<Id> idle = idle_threads(summary);
  return json_array(summary.threads, [&](const auto& thread) {
    return fmt::format(R"({{"pool":{},"idle":{}}})",
                       json_string(pools.name_of(summary.profile.catalog.threads[thread.first])),
                       std::ranges::binary_search(idle, thread.first));
  });
}

std::string json_doubts(const Summary& summary) {
  std::vector<Accounts> all{summary.accounts};
  for (const auto& [thread, estimate] : summary.threads)
    all.emplace_back(summary.profile, summary.sampled_times, std::vector{thread});
  return json_array(
      all, [](const Accounts& each) { return fmt::format("[{},{}]", each.missing_share, each.misplaced_share); });
}

std::string json_stops(const Report& report) {
  const Tally& tally = report.summary.tally;
  const Histogram& holds = tally.holds;
  if (holds.count() == 0) return "null";
  const std::string held = fmt::format("{:.2f}%", tally.held_share(report.summary.duration) * 100);
  std::vector<Topic> figures{{"stops", with_commas(holds.count())}};
  if (tally.has_percentiles) {
    figures.insert(figures.end(), {{"median", format_duration(holds.quantile(0.5))},
                                   {"p99", format_duration(holds.quantile(0.99))},
                                   {"longest", format_duration(holds.max())}});
  } else {
    figures.push_back({"on average", format_duration(tally.mean_of(holds))});
  }
  figures.push_back({report.holds_are_estimated() ? "of the run, estimated" : "of the run", held});
  const auto write_bar = [](const Histogram::Bar& bar) {
    return fmt::format("[{},{},{}]", json_string(format_duration(bar.from)), json_string(format_duration(bar.to)),
                       bar.count);
  };
  return fmt::format(R"({{"figures":{},"bars":{}}})", json_topics(figures), json_array(tally.bars(), write_bar));
}

}  // namespace

Bytes write_page(Report& report, const Style& /*style*/) {
  const Report& shown = report.for_people();
  Summary summary(report.summary, view_with_libraries(report.options));
  const Profile& profile = summary.profile;
  std::map<Id, Id> tracks;
  std::vector<std::string> titles;
  for (const auto& [thread, estimate] : summary.threads) {
    tracks[thread] = static_cast<Id>(titles.size());
    titles.push_back(thread_title(profile.catalog.threads[thread]));
  }
  PageData data(true);
  const Id steps = time_steps(summary);
  data.add(
      summary, [&](Id thread) { return tracks[thread]; }, steps, summary.duration);

  const auto step_of = [&](Nanos time) { return std::llround(ratio(time - summary.from, summary.duration) * steps); };
  const std::string run = fmt::format(
      R"({{"amount":"{}","unit":{},"ordered":{},"weights":{},"blocked":{},"from":{},"duration":{},"ticks":{},)"
      R"("steps":{},"changes":{},"phaseNames":{},"byOwn":{},"quantiles":{},"doubts":{},"noSource":{},"files":{},"stops":{},)"
      R"("threads":{},"stalls":{},"listings":{},"skidNote":{}}})",
      amount_title(profile), profile.unit_weight() / PageData::kUnit, profile.is_ordered(), profile.has_weights(),
      profile.knows_blocked(), to_seconds(summary.from), to_seconds(summary.duration), summary.ticks, steps,
      json_array(shown.summary.changes, step_of), json_strings(shown.summary.phase_names), shown.options.view.own,
      json_quantiles(), json_doubts(summary), report.options.no_source, json_sources(data.tree(), report),
      json_stops(report), json_threads(summary), json_stalls(summary, tracks, steps), json_listings(summary, report),
      json_string(kSkidNote));
  const std::string fields = fmt::format(
      R"("headline":{},"topics":{},"tracks":{},"by":"{}","inverted":{},"run":{},{})",
      json_strings(headline_parts(shown.summary)), json_topics(run_topics(shown.summary)), json_strings(titles),
      name_of(report.options.view.by), report.options.inverted, run, data.json_fields(report.options));
  return html_page(program_of(profile), shown.warnings, fields);
}

}  // namespace pmp
