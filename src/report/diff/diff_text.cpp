#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/diff/diff_formats.h"

namespace pmp {
namespace {

std::string describe_side(const Diff::Side& side) {
  if (side.weights) return join(side.sources, ", ") + " · weights";
  if (!side.timed) return fmt::format("{} · {}", join(side.sources, ", "), plural(side.samples, "sample"));
  return fmt::format("{} · {}, {} effective · {} sampled{}", join(side.sources, ", "), plural(side.samples, "sample"),
                     with_commas(static_cast<uint64_t>(side.effective)), format_seconds(side.seconds),
                     side.sources.size() > 1 ? " a run" : "");
}

std::string time_of(const Diff::Side& side, double share) {
  return side.timed ? format_seconds(share * side.seconds) : "-";
}

}  // namespace

std::vector<Topic> sides_of(const Diff& diff) {
  return {{"before", describe_side(diff.before)}, {"after", describe_side(diff.after)}};
}

std::vector<Topic> conclusions_of(const Diff& diff) {
  if (!diff.has_intervals()) return {{"result", "Weights can't say which of these differences are real."}};
  const auto changed = static_cast<uint64_t>(std::ranges::count_if(diff.lines, &Diff::Line::is_change));
  const std::string rows = plural(diff.lines.size(), "row");
  const std::string found =
      changed == 0 ? "No change was found in " + rows : fmt::format("{} of {} changed", with_commas(changed), rows);
  std::vector<Topic> topics{
      {"result", fmt::format("{}. The intervals hold for all rows together. \"Same\" is within ±{}.", found,
                             format_points(diff.same_within))},
      {"limit",
       fmt::format("These runs could have seen a difference of {:.1f} points in any row, and less in small ones.",
                   diff.detectable * 100)}};
  if (diff.before.sources.size() == 1 && diff.after.sources.size() == 1) {
    topics.push_back(
        {"", "One run a side says nothing of the noise between runs; give several with --before and --after."});
  }
  return topics;
}

Bytes write_diff_table(Diff& diff, const Style& style) {
  std::string text;
  for (const Topic& topic : sides_of(diff)) text += topic_line(topic.name, topic.text, style);
  text += "\n" + style.dim(" before    after  change    95% interval   time before, after  verdict    name") + "\n";
  const size_t shown = diff.options.rows_shown(diff.lines.size());
  for (size_t i = 0; i < shown; ++i) {
    const Diff::Line& line = diff.lines[i];
    const Difference& difference = line.difference;
    const std::string interval =
        fmt::format("{:+6.1f} to {:<+6.1f}", difference.interval.low * 100, difference.interval.high * 100);
    const std::string row =
        fmt::format("{:>7}  {:>7}  {:+6.1f}  {:^16}  {:>8}  {:>8}  {:<9}  {}", format_percent(difference.before),
                    format_percent(difference.after), line.change() * 100, diff.has_intervals() ? interval : "-",
                    time_of(diff.before, difference.before), time_of(diff.after, difference.after),
                    name_of(difference.verdict), line.label.name);
    text += (line.is_change() ? style.paint(difference.verdict == Difference::Verdict::more ? "31" : "32", row) : row) +
            "\n";
  }
  if (shown < diff.lines.size())
    text +=
        style.dim(fmt::format("  and {}; --limit shows more", plural(diff.lines.size() - shown, "other row"))) + "\n";
  text += "\n";
  for (const Topic& topic : conclusions_of(diff)) text += topic_line(topic.name, topic.text, style);
  return text + warning_lines(diff.warnings, style);
}

}  // namespace pmp
