// The data of the page of a diff.

#include <fmt/format.h>

#include <array>
#include <map>

#include "base/units.h"
#include "report/diff/diff_formats.h"
#include "report/formats/json_text.h"
#include "report/page/page_data.h"

namespace pmp {

Bytes write_diff_page(Diff& diff, const Style& /*style*/) {
  constexpr double kSideWeight = 1e14;
  PageData data(false);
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
    data.add(
        summary, [side](Id /*thread*/) { return side; }, 1, summary.duration, scale * PageData::kUnit);
  }
  std::map<std::string_view, size_t> labels;
  for (size_t i = 0; i < data.tree().labels.size(); ++i) labels[data.tree().labels[i].name] = i;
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
  return html_page(name_of_side(diff.before) + " → " + name_of_side(diff.after), diff.warnings,
                   fields + "," + data.json_fields(diff.options));
}

}  // namespace pmp
