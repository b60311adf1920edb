#include "report/page/page_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "profile/gzip.h"
#include "report/formats/json_text.h"
#include "report/model/library_call.h"
#include "report/model/tick_products.h"
#include "report/page/markup.h"

namespace pmp {
namespace {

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

/// Where a warning names a flag for which the page has a control, it names the control.
std::string pointing_to_controls(std::string message) {
  constexpr auto kControls = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"with --from and --to", "by dragging over the timeline"},
      {"with --phases", "with its button under the timeline"},
      {"with --window", "in the timeline"},
  });
  for (const auto& [flags, control] : kControls) {
    if (const size_t at = message.find(flags); at != std::string::npos) message.replace(at, flags.size(), control);
  }
  return message;
}

}  // namespace

ViewOptions view_with_libraries(const ReportOptions& options) {
  ViewOptions view = options.view_for_people();
  view.own = false;
  return view;
}

Id time_steps(const Summary& summary) {
  constexpr uint64_t kMostExactSamples = 100'000;
  constexpr uint64_t kManySamples = 2'000'000;
  if (!summary.profile.is_ordered()) return 1;
  if (summary.samples <= kMostExactSamples)
    return static_cast<Id>(std::clamp<Nanos>(summary.duration / kMicrosecond, 1, INT32_MAX));
  return static_cast<Id>(summary.bin_weights.size() * (summary.samples > kManySamples ? 1 : 4));
}

std::string json_quantiles() {
  constexpr int kSteps = 64;
  std::vector<double> quantiles{kZ95};
  for (int step = 1; step <= kSteps; ++step) quantiles.push_back(critical_value(0.05, ratio(kSteps, step)));
  return fmt::format("[{:.6f}]", fmt::join(quantiles, ","));
}

std::vector<std::string> label_names(const CallTree& tree, const ReportOptions& options) {
  std::vector<const Label*> labels;
  labels.reserve(tree.labels.size());
  for (const Label& label : tree.labels) labels.push_back(&label);
  return options.names_of(labels);
}

void PageData::add(Summary& summary, const std::function<Id(Id thread)>& track_of, Id steps, Nanos duration,
                   double scale) {
  scale /= kUnit;
  std::vector<Cell*> keys;
  TickProducts products([&](size_t key, double product) { keys[key]->tick_products += product * scale * scale; });
  summary.profile.replay({[&](const Sample& sample) {
    if (!summary.view.admits(sample)) return;
    const Id node = tree_.place(summary, sample.thread, sample.stack, sample.end);
    if (!own_depths_.contains(node)) own_depths_[node] = own_depth(summary.view, sample.stack, node);
    const auto step = static_cast<Id>(std::min(ratio(sample.time - summary.from, duration) * steps, steps - 1.0));
    const auto [entry, fresh] =
        cells_.try_emplace({node, track_of(sample.thread) << 1 | (sample.running ? 0U : 1U), step});
    Cell& cell = entry->second;
    if (fresh) {
      cell.key = keys.size();
      keys.push_back(&cell);
    }
    const double weight = static_cast<double>(sample.weight) * scale;
    cell.count += sample.count;
    cell.weight += weight;
    cell.waiting_for_cpu += sample.waiting_for_cpu ? weight : 0;
    cell.squares += ratio(weight * weight, sample.count);
    if (summary.profile.is_ordered()) products.add(sample, cell.key);
  }});
  products.finish();
}

Id PageData::own_depth(View& view, Id stack, Id node) const {
  const OwnEnd end = view.own_end(stack);
  if (!end.library_call || !end.function) return 0;
  const std::string& owner = view.labels()[end.function->label].name;
  Id depth = 0;
  for (; node != 0; node = tree_.nodes[node].parent, ++depth) {
    const Label& label = tree_.labels[tree_.sites[tree_.nodes[node].site].label];
    if (depth > 0 && label.own && label.name == owner) return depth;
  }
  return 0;
}

std::string PageData::json_fields(const ReportOptions& options) const {
  const std::vector<std::string> names = label_names(tree_, options);
  auto name = names.begin();
  const auto write_label = [&](const Label& label) {
    const std::string& shown = *name++;
    const auto unless_shown = [&](std::string_view field, const std::string& text) {
      return text == shown ? "" : fmt::format(R"(,"{}":{})", field, json_string(text));
    };
    const std::string call = as_library_call(label).short_name();
    const std::string place = label.function.empty() ? place_of(label)
                              : options.full_names   ? label.function
                                                     : label.short_function;
    return fmt::format(R"({{"name":{},"module":{},"place":{},"line":{},"own":{}{}{}}})", json_string(shown),
                       json_string(label.module), json_string(place), label.function.empty() ? label.line : 0,
                       label.own, unless_shown("full", label.name),
                       label.own || options.full_names ? "" : unless_shown("call", call));
  };
  return fmt::format(R"("labels":{},"packed":"{}")", json_array(tree_.labels, write_label), base64(gzip(packed())));
}

Bytes PageData::packed() const {
  Bytes bytes;
  const auto column = [&](const auto& items, const auto& number_of) {
    put_varint(bytes, items.size());
    for (const auto& item : items) put_varint(bytes, static_cast<uint64_t>(number_of(item)));
  };
  column(tree_.sites, [](const CallTree::Site& site) { return site.label; });
  column(tree_.sites, [](const CallTree::Site& site) { return site.file; });
  column(tree_.sites, [](const CallTree::Site& site) { return site.line; });

  const std::vector<Id> order = tree_.preorder();
  std::vector<Id> depths(tree_.nodes.size());
  std::vector<Id> cell_counts(tree_.nodes.size());
  std::vector<const Cells::value_type*> cells;
  for (const Id node : order) {
    depths[node] = depths[tree_.nodes[node].parent] + 1;
    for (auto cell = cells_.lower_bound({node, 0, 0}); cell != cells_.end() && cell->first[0] == node; ++cell) {
      cells.push_back(&*cell);
      ++cell_counts[node];
    }
  }
  Id depth = 0;
  column(order, [&](Id node) { return std::exchange(depth, depths[node]) + 1 - depths[node]; });
  column(order, [&](Id node) { return tree_.nodes[node].site; });
  column(order, [&](Id node) { return cell_counts[node]; });
  column(order, [&](Id node) { return cell_counts[node] == 0 ? 0 : own_depths_.at(node); });
  column(cells, [](const auto* cell) { return cell->first[1]; });
  column(cells, [](const auto* cell) { return cell->first[2]; });
  column(cells, [](const auto* cell) { return cell->second.count; });
  column(cells, [](const auto* cell) { return std::max(std::llround(cell->second.weight), 1LL); });
  column(cells, [](const auto* cell) {
    const Cell& sums = cell->second;
    return std::llround(std::sqrt(std::max(sums.squares - ratio(sums.weight * sums.weight, sums.count), 0.0)));
  });
  column(cells, [](const auto* cell) {
    const Cell& sums = cell->second;
    return std::llround(std::max(ratio(sums.tick_products - sums.squares, sums.weight), 0.0));
  });
  column(cells, [](const auto* cell) { return std::llround(cell->second.waiting_for_cpu); });
  return bytes;
}

std::string json_topics(const std::vector<Topic>& topics) {
  return json_array(topics, [](const Topic& topic) { return json_strings({topic.name, topic.text}); });
}

Bytes html_page(const std::string& title, const std::vector<Warning>& warnings, const std::string& fields) {
  const auto write_warning = [](const Warning& warning) {
    return json_strings({std::string(warning.code.name), pointing_to_controls(warning.message)});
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
{}<script id="data" type="application/json">{{"title":{},"warnings":{},{}}}</script>
<script type="module">{}</script>
</body>
</html>
)",
      markup_text(title), embedded::kPageStyle, embedded::kPageBody, json_string(title),
      json_array(warnings, write_warning), fields, embedded::kPageScript);
}

}  // namespace pmp
