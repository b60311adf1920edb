#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "names/short_name.h"
#include "report/diff/diff_formats.h"
#include "report/formats/row_text.h"

namespace pmp {
namespace {

/// The table of one part of a comparison. Its numbers are totals: shares, or times where those decide.
class DiffTable {
 public:
  DiffTable(const Diff& diff, const Diff::Part& part, const Style& style)
      : diff_(diff),
        part_(part),
        style_(style),
        by_time_(part.basis != RunComparison::Basis::share),
        is_wide_(text_width(style) >= kWideFrom) {}

  std::string write(size_t most_rows) const {
    std::vector<const Diff::Line*> lines;
    for (const Diff::Line& line : part_.lines) lines.push_back(&line);
    if (diff_.options.sort == ReportOptions::Sort::name)
      std::ranges::stable_sort(lines, {}, [](const Diff::Line* line) { return line->label.short_name(); });
    lines.resize(std::min(lines.size(), most_rows));
    std::vector<RowWords> words = words_for(lines);
    const std::string head =
        by_time_ ? cells("before", "after", "change", "95% interval", "share before, after", "verdict", "self")
                 : cells("before", "after", "change", "95% interval", "time before, after", "verdict", "self");
    const size_t width = text_width(style_);
    const size_t room =
        diff_.options.full_names ? SIZE_MAX : width - std::min(width - kLeastNameWidth, display_width(head));
    size_t name_width = 0;
    for (const RowWords& row : words) name_width = std::max(name_width, display_width(row.name));
    name_width = std::min({name_width, room / 2, kWidestPadding});
    std::string text = style_.dim(head + std::string(name_of(diff_.options.view.by))) + "\n";
    for (size_t i = 0; i < lines.size(); ++i) {
      const size_t beside_place = room - std::min(room, display_width(words[i].place) + 2);
      const std::string with_place = padded(words[i].name, std::min(name_width, beside_place)) + "  " + words[i].place;
      const bool fits = !words[i].place.empty() && display_width(with_place) <= room;
      const std::string row = numbers(*lines[i]) + (fits ? with_place : fit_name(words[i].name, room));
      const int direction = lines[i]->judged().direction();
      text += (direction == 0 ? row : style_.paint(direction > 0 ? "31" : "32", row)) + "\n";
    }
    if (const size_t rest = part_.lines.size() - lines.size(); rest > 0)
      text += style_.dim(fmt::format("  and {}; --limit shows more", plural(rest, "other row"))) + "\n";
    return text;
  }

  /// How to read it.
  std::string legend() const {
    const std::string numbers = "Numbers are totals, with all that a function calls.";
    if (part_.basis == RunComparison::Basis::time_per_run)
      return numbers + " The program ran to its end, so verdicts are on the time of a run, and not on shares.";
    const std::string basis = by_time_ ? " CPU use differs, so verdicts are on time, and not on shares."
                                       : " When one share grows, the others shrink.";
    const std::string length = format_seconds(part_.before.duration());
    const bool is_scaled = part_.cpu && length != format_seconds(part_.after.duration());
    return numbers + basis +
           (is_scaled ? fmt::format(" Times after are scaled to {}, the length before.", length) : "");
  }

 private:
  static constexpr size_t kWideFrom = 110;
  static constexpr size_t kLeastNameWidth = 12;
  static constexpr size_t kWidestPadding = 40;

  /// A row that another explains has that one's name in place of its file.
  std::vector<RowWords> words_for(const std::vector<const Diff::Line*>& lines) const {
    std::vector<const Label*> labels;
    labels.reserve(lines.size());
    for (const Diff::Line* line : lines) labels.push_back(&line->label);
    std::vector<RowWords> words = words_of(labels, diff_.options);
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i]->explained_by.empty()) continue;
      for (const Diff::Line& cause : part_.lines) {
        if (cause.label.name == lines[i]->explained_by) words[i].place = "see " + cause.label.short_name();
      }
    }
    return words;
  }

  std::string cells(std::string_view before, std::string_view after, std::string_view change, std::string_view interval,
                    std::string_view aside, std::string_view verdict, std::string_view self) const {
    const std::string first = fmt::format("{:>7}  {:>7}  {:>7}  {:^16}  ", before, after, change, interval);
    if (!is_wide_) return first + fmt::format("{:<9}  ", verdict);
    return first + fmt::format("{:>19}  {:<9}  {:<4}  ", aside, verdict, self);
  }

  std::string numbers(const Diff::Line& line) const {
    const Difference& total = line.judged_total;
    const std::string share_before = format_percent(line.total.before);
    const std::string share_after = format_percent(line.total.after);
    const std::string time_before = diff_.before.timed ? format_seconds(part_.seconds_before(line.total.before)) : "-";
    const std::string time_after = diff_.after.timed ? format_seconds(part_.seconds_after(line.total.after)) : "-";
    // Times are in seconds, with the digits that suit the whole part.
    const double unit = by_time_ ? part_.seconds_before(1) : 100;
    const double largest = std::max(part_.seconds_before(1), part_.seconds_after(1));
    const int digits = by_time_ ? std::clamp(2 - static_cast<int>(std::floor(std::log10(largest))), 0, 3) : 1;
    const auto number = [&](double value) { return fmt::format("{:+.{}f}", value * unit, digits); };
    const std::string interval =
        diff_.has_intervals() ? fmt::format("{:>6} to {:<6}", number(total.interval.low), number(total.interval.high))
                              : "-";
    const std::string_view self = line.judged_self.direction() == 0 ? "" : name_of(line.judged_self.verdict);
    const bool only_self = !is_wide_ && &line.judged() == &line.judged_self;
    const std::string verdict = only_self ? "self " + std::string(self) : std::string(name_of(total.verdict));
    if (by_time_) {
      return cells(time_before, time_after, number(total.change()) + " s", interval,
                   fmt::format("{:>8}  {:>8}", share_before, share_after), verdict, self);
    }
    return cells(share_before, share_after, number(total.change()), interval,
                 fmt::format("{:>8}  {:>8}", time_before, time_after), verdict, self);
  }

  const Diff& diff_;
  const Diff::Part& part_;
  const Style& style_;
  bool by_time_;
  bool is_wide_;
};

/// The part with the largest change first, and then the others in their order.
std::vector<const Diff::Part*> parts_in_order(const Diff& diff) {
  std::vector<const Diff::Part*> parts;
  for (const Diff::Part& part : diff.parts) parts.push_back(&part);
  const std::optional<Diff::Finding> lead = diff.findings.empty() ? diff.nearest_to_a_change() : diff.findings[0];
  if (lead)
    std::stable_partition(parts.begin(), parts.end(), [&](const Diff::Part* part) { return part == lead->part; });
  return parts;
}

}  // namespace

Bytes write_diff_table(Diff& diff, const Style& style) {
  constexpr size_t kRowsOfLaterParts = 6;
  const Style wrapping{style.colour, text_width(style)};
  std::string text;
  const auto add_topics = [&](const std::vector<Topic>& topics) {
    for (const Topic& topic : topics) text += topic_line(topic.name, topic.text, wrapping);
  };
  add_topics(findings_of(diff));
  add_topics(sides_of(diff));
  std::string last_legend;
  bool is_first = true;
  for (const Diff::Part* part : parts_in_order(diff)) {
    const DiffTable table(diff, *part, style);
    text += "\n";
    if (diff.parts.size() > 1) text += style.bold(wrapped(title_of(*part), wrapping.width)) + "\n";
    const size_t rows = part->lines.size();
    text += table.write(is_first ? diff.options.rows_shown(rows) : diff.options.limit.value_or(kRowsOfLaterParts));
    if (table.legend() != last_legend) text += style.dim(wrapped(last_legend = table.legend(), wrapping.width)) + "\n";
    is_first = false;
  }
  text += "\n";
  add_topics(conclusions_of(diff));
  return text + warning_lines(diff.warnings, wrapping);
}

}  // namespace pmp
