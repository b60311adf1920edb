// The data of the page. src/report/page/model.js reads it, and describes each field.

#include <algorithm>
#include <cmath>

#include <utility>
#include "base/units.h"
#include "profile/gzip.h"
#include "report/diff/diff_formats.h"
#include "report/formats/json_text.h"
#include "report/formats/profile_formats.h"
#include "report/model/call_tree.h"
#include "report/page/markup.h"
#include "report/page/source_text.h"

namespace pmp {
namespace {

/// The page's unit of weight, in which sums stay exact as JavaScript's numbers.
constexpr double kPageUnit = kMicrosecond;

std::string base64(ByteView bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const ByteView three = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i) bits = bits << 8 | (i < three.size() ? static_cast<uint8_t>(three[i]) : 0U);
    for (size_t i = 0; i < 4; ++i) text += i <= three.size() ? kDigits[bits >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

std::string json_topics(const std::vector<Topic>& topics) {
  return json_array(topics, [](const Topic& topic) { return json_strings({topic.name, topic.text}); });
}

/// The call tree, and the samples of each node by track and bin of time. A track is a thread, or a side of a diff.
class PageData {
 public:
  explicit PageData(bool lines) : tree({.lines = lines}) {}

  void add(Summary& summary, const Sample& sample, Id track, Id bin, double scale) {
    const Id node = tree.place(summary, sample.thread, sample.stack, sample.end);
    Cell& cell = cells_[{node, track << 1 | (sample.running ? 0U : 1U), bin}];
    const double weight = static_cast<double>(sample.weight) * scale;
    cell.count += sample.count;
    cell.weight += weight;
    cell.squares += ratio(weight * weight, sample.count);
  }

  /// `fields` are the rest of the page's JSON object.
  Bytes page(const std::string& title, const std::string& fields, const std::vector<Warning>& warnings,
             const std::vector<const Profile*>& profiles) const {
    std::set<std::string> programs;
    for (const Profile* profile : profiles) {
      for (const Catalog::Module& module : profile->catalog.modules) {
        if (module.executable) programs.emplace(base_name(module.path));
      }
    }
    const auto write_label = [](const Label& label) {
      return fmt::format("[{},{},{}]", json_string(label.name), json_string(label.module),
                         json_string(label.function.empty() ? place_of(label) : label.function));
    };
    const auto write_warning = [](const Warning& warning) {
      return json_strings({std::string(warning.code.name), warning.message});
    };
    return fmt::format(
        R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{} · pmp</title>
<style>{}</style>
</head>
<body>
{}<script id="data" type="application/json">{{"title":{},"warnings":{},"programs":{},"labels":{},{},"packed":"{}"}}</script>
<script type="module">{}</script>
</body>
</html>
)",
        markup_text(title), embedded::kPageStyle, embedded::kPageBody, json_string(title),
        json_array(warnings, write_warning), json_array(programs, json_string), json_array(tree.labels, write_label),
        fields, base64(gzip(packed())), embedded::kPageScript);
  }

  CallTree tree;

 private:
  struct Cell {
    uint64_t count = 0;
    double weight = 0;
    double squares = 0;
  };

  /// Columns of LEB128 numbers, each after its length.
  Bytes packed() const {
    Bytes bytes;
    const auto column = [&](const auto& items, const auto& number_of) {
      put_varint(bytes, items.size());
      for (const auto& item : items) put_varint(bytes, static_cast<uint64_t>(number_of(item)));
    };
    column(tree.sites, [](const CallTree::Site& site) { return site.label; });
    column(tree.sites, [](const CallTree::Site& site) { return site.file; });
    column(tree.sites, [](const CallTree::Site& site) { return site.line; });

    const std::vector<Id> order = tree.preorder();
    std::vector<Id> depths(tree.nodes.size());
    std::vector<Id> cell_counts(tree.nodes.size());
    std::vector<const Cells::value_type*> cells;
    for (const Id node : order) {
      depths[node] = depths[tree.nodes[node].parent] + 1;
      for (auto cell = cells_.lower_bound({node, 0, 0}); cell != cells_.end() && cell->first[0] == node; ++cell) {
        cells.push_back(&*cell);
        ++cell_counts[node];
      }
    }
    Id depth = 0;
    column(order, [&](Id node) { return std::exchange(depth, depths[node]) + 1 - depths[node]; });
    column(order, [&](Id node) { return tree.nodes[node].site; });
    column(order, [&](Id node) { return cell_counts[node]; });
    column(cells, [](const auto* cell) { return cell->first[1]; });
    column(cells, [](const auto* cell) { return cell->first[2]; });
    column(cells, [](const auto* cell) { return cell->second.count; });
    column(cells, [](const auto* cell) { return std::max(std::llround(cell->second.weight), 1LL); });
    column(cells, [](const auto* cell) {
      const auto& [count, weight, squares] = cell->second;
      return std::llround(std::sqrt(std::max(squares - ratio(weight * weight, count), 0.0)));
    });
    return bytes;
  }

  using Cells = std::map<std::array<Id, 3>, Cell>;
  Cells cells_;
};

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

std::string json_stops(const Report& report) {
  const Tally& tally = report.summary.tally;
  const Histogram& holds = tally.holds;
  if (holds.count() == 0) return "null";
  const std::string held = fmt::format("{:.2f}%", tally.held_share(report.summary.duration) * 100);
  const std::vector<Topic> figures{{"stops", with_commas(holds.count())},
                                   {"median", format_duration(holds.quantile(0.5))},
                                   {"p99", format_duration(holds.quantile(0.99))},
                                   {"longest", format_duration(holds.max())},
                                   {report.holds_are_estimated() ? "of the run, estimated" : "of the run", held}};
  const auto write_bar = [](const Histogram::Bar& bar) {
    return fmt::format("[{},{},{}]", json_string(format_duration(bar.from)), json_string(format_duration(bar.to)),
                       bar.count);
  };
  return fmt::format(R"({{"figures":{},"bars":{}}})", json_topics(figures), json_array(holds.bars(), write_bar));
}

/// Student's t at 95% for 1/0, 64/1, 64/2 ... 64/64 degrees of freedom, between which the page interpolates.
std::string json_quantiles() {
  constexpr int kSteps = 64;
  std::vector<double> quantiles{kZ95};
  for (int step = 1; step <= kSteps; ++step) quantiles.push_back(critical_value(0.05, ratio(kSteps, step)));
  return fmt::format("[{:.6f}]", fmt::join(quantiles, ","));
}

}  // namespace

Bytes write_page(Report& report, const Style& /*style*/) {
  Summary& summary = report.summary;
  const Profile& profile = summary.profile;
  // Up to four bins for each of the summary's, so that a chosen range still has enough for its intervals.
  constexpr uint64_t kManySamples = 2'000'000;
  const size_t coarse = summary.bin_weights.size();
  const size_t bins = coarse * (!profile.is_ordered() || summary.samples > kManySamples
                                    ? 1
                                    : static_cast<size_t>(std::clamp<uint64_t>(summary.ticks / coarse, 1, 4)));
  std::map<Id, Id> tracks;
  std::vector<std::string> titles;
  for (const auto& [thread, estimate] : summary.threads) {
    tracks[thread] = static_cast<Id>(titles.size());
    titles.push_back(thread_title(profile.catalog.threads[thread]));
  }
  PageData data(true);
  std::vector<uint64_t> ticks(bins);
  uint64_t next_tick = 0;
  profile.replay({[&](const Sample& sample) {
    if (!summary.view.admits(sample)) return;
    const auto place = static_cast<double>(sample.time - summary.from) * ratio(coarse, summary.duration);
    const auto bin = static_cast<Id>(std::min(place * ratio(bins, coarse), static_cast<double>(bins - 1)));
    data.add(summary, sample, tracks[sample.thread], bin, 1 / kPageUnit);
    ticks[bin] += sample.tick >= next_tick ? 1 : 0;
    next_tick = std::max(next_tick, sample.tick + 1);
  }});

  const auto bin_of = [&](Nanos time) {
    return std::llround(ratio(time - summary.from, summary.duration) * static_cast<double>(bins));
  };
  const std::string fields = fmt::format(
      R"("headline":{},"topics":{},"tracks":{},"by":"{}","inverted":{},"run":{{"amount":"{}","unit":{},"ordered":{},)"
      R"("weights":{},"blocked":{},"from":{},"duration":{},"ticks":[{}],"changes":{},"quantiles":{},"noSource":{},)"
      R"("files":{},"stops":{}}})",
      json_strings(headline_parts(summary)), json_topics(run_topics(summary)), json_strings(titles),
      name_of(report.options.view.by), report.options.inverted, amount_title(profile),
      profile.unit_weight() / kPageUnit, profile.is_ordered(), profile.has_weights(), profile.knows_blocked(),
      to_seconds(summary.from), to_seconds(summary.duration), fmt::join(ticks, ","),
      json_array(summary.changes, bin_of), json_quantiles(), report.options.no_source, json_sources(data.tree, report),
      json_stops(report));
  return data.page(program_of(profile), fields, report.warnings, {&profile});
}

Bytes write_diff_page(Diff& diff, const Style& /*style*/) {
  constexpr double kSideWeight = 1e14;
  PageData data(false);
  std::vector<const Profile*> profiles;
  const auto is_after = [&](size_t run) { return run >= diff.before.sources.size(); };
  const auto weight_of = [&](size_t run) {
    return (is_after(run) ? diff.after : diff.before).weight_of(diff.summaries[run]);
  };
  std::array<double, 2> totals{};
  for (size_t run = 0; run < diff.summaries.size(); ++run) totals[is_after(run) ? 1 : 0] += weight_of(run);
  for (size_t run = 0; run < diff.summaries.size(); ++run) {
    Summary& summary = diff.summaries[run];
    const Id side = is_after(run) ? 1 : 0;
    const double scale = kSideWeight * weight_of(run) / totals[side] / summary.weight;
    profiles.push_back(&summary.profile);
    summary.profile.replay({[&](const Sample& sample) {
      if (summary.view.admits(sample)) data.add(summary, sample, side, 0, scale);
    }});
  }
  std::map<std::string_view, size_t> labels;
  for (size_t i = 0; i < data.tree.labels.size(); ++i) labels[data.tree.labels[i].name] = i;
  const auto write_line = [&](const Diff::Line& line) {
    const Difference& difference = line.difference;
    return fmt::format(R"({{"label":{},"before":{:.6g},"after":{:.6g},"low":{:.6g},"high":{:.6g},"verdict":"{}"}})",
                       labels.at(line.label.name), difference.before, difference.after, difference.interval.low,
                       difference.interval.high, name_of(difference.verdict));
  };
  const auto seconds_of = [](const Diff::Side& side) { return side.timed ? fmt::format("{}", side.seconds) : "null"; };
  const std::string fields = fmt::format(
      R"("headline":[],"topics":{},"tracks":["before","after"],"by":"name","inverted":false,)"
      R"("diff":{{"sides":{},"byTotal":{},"intervals":{},"seconds":[{},{}],"rows":{}}})",
      json_topics(conclusions_of(diff)), json_topics(sides_of(diff)), diff.options.sort == ReportOptions::Sort::total,
      diff.has_intervals(), seconds_of(diff.before), seconds_of(diff.after), json_array(diff.lines, write_line));
  const auto name_of_side = [](const Diff::Side& side) {
    return side.sources.size() == 1 ? std::string(base_name(side.sources[0])) : plural(side.sources.size(), "run");
  };
  return data.page(name_of_side(diff.before) + " → " + name_of_side(diff.after), fields, diff.warnings, profiles);
}

}  // namespace pmp
