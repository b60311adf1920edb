#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

constexpr size_t kNameWidthInFile = 60;
constexpr size_t kLeastNameWidth = 16;
/// What a row takes apart from its name: the numbers, and the place after it.
constexpr size_t kOtherColumns = 68;

/// What the C library has below every main() and every thread.
bool is_start_up(std::string_view name) {
  return name == "_start" || name == "start_thread" || name == "clone" || name == "clone3" ||
         name.starts_with("__libc_start_") || name.starts_with("[libc.so");
}

class Table {
 public:
  Table(const Report& report, const Summary& summary, const Style& style)
      : report_(report),
        summary_(summary),
        style_(style),
        by_total_(report.options.sort == ReportOptions::Sort::total) {}

  std::string write() {
    if (summary_.samples == 0) return "  no samples\n\n";
    std::vector<const Row*> rows = report_.sorted(summary_);
    if (!report_.options.view.split_threads) return section(rows);
    std::map<Id, std::vector<const Row*>> by_thread;
    for (const Row* row : rows) by_thread[*row->thread].push_back(row);
    std::string text;
    for (const auto& [thread, estimate] : summary_.busiest_threads()) {
      text += style_.bold(fmt::format("thread {}", thread_title(summary_.profile.catalog.threads[thread])));
      text += " · " + format_percent(estimate.share);
      if (estimate.has_interval())
        text += fmt::format(" ({}) · {}", trim(format_interval(estimate)), plural(estimate.count, "sample"));
      text += "\n";
      text += section(by_thread[thread]);
    }
    return text;
  }

 private:
  const Estimate& main_of(const Row& row) const { return by_total_ ? row.total : row.self; }

  std::string place(const Row& row) const {
    switch (report_.options.view.by) {
      case ViewOptions::By::function: return place_of(row.label);
      case ViewOptions::By::line: return row.label.function == row.label.name ? row.label.module : row.label.function;
      case ViewOptions::By::file: return row.label.file.empty() ? "" : row.label.module;
      default: return "";
    }
  }

  std::string section(std::vector<const Row*> rows) {
    // Callers that have no time of their own come last, and only those that matter.
    if (report_.options.sort == ReportOptions::Sort::self && !report_.options.limit) {
      std::erase_if(rows, [](const Row* row) {
        return row->self.count == 0 && (row->total.is_rough() || is_start_up(row->label.name));
      });
    }
    const size_t shown = report_.options.rows_shown(rows.size());
    double rest = 0;
    for (size_t i = shown; i < rows.size(); ++i) rest += rows[i]->self.share;
    const size_t hidden = rows.size() - shown;
    rows.resize(shown);
    if (summary_.samples < kFewestForRanking && !summary_.profile.has_weights()) {
      std::sort(rows.begin(), rows.end(), [](const Row* a, const Row* b) { return a->label.name < b->label.name; });
    }

    std::string text =
        style_.dim(fmt::format("{:>7}  {:>13}  {:>7}  {:>7}  {}{}", by_total_ ? "total" : "self",
                               summary_.profile.has_weights() ? "" : "95% interval", by_total_ ? "self" : "total",
                               amount_title(summary_.profile), summary_.profile.knows_blocked() ? "blocked  " : "",
                               name_of(report_.options.view.by))) +
        "\n";
    const size_t room =
        style_.width == 0 ? kNameWidthInFile : std::max(style_.width, kOtherColumns + kLeastNameWidth) - kOtherColumns;
    for (const Row* row : rows) name_width_ = std::max(name_width_, std::min(display_width(row->label.name), room));
    bool any_tie = false;
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto tied = [&](size_t other) {
        return other < rows.size() && rows[other]->rank == rows[i]->rank && rows[other]->self.count > 0;
      };
      const bool tie = report_.options.sort == ReportOptions::Sort::self && rows[i]->rank != 0 &&
                       rows[i]->self.count >= kFewestForShare && tied(i - 1);
      any_tie |= tie;
      text += line(*rows[i], tie);
    }
    if (hidden > 0)
      text += style_.dim(fmt::format("{:>7}   in {}; --limit shows more", by_total_ ? "" : format_percent(rest),
                                     plural(hidden, "other row"))) +
              "\n";
    if (any_tie) text += style_.dim("≈ tied with the row above: the samples don't say which is larger") + "\n";
    return text + "\n";
  }

  std::string line(const Row& row, bool tie) const {
    const Estimate& main = main_of(row);
    const bool few = main.count > 0 && main.is_rough();
    std::string time = few && summary_.profile.is_timed() ? "?" : format_amount(summary_.profile, main.seconds);
    if (main.count == 0) time = "-";
    std::string text =
        fmt::format("{}{:>6}  {}  {:>7}  {:>7}  ", tie ? "≈" : " ", format_percent(main.share), format_interval(main),
                    format_percent((by_total_ ? row.self : row.total).share), time);
    if (summary_.profile.knows_blocked()) {
      text += fmt::format("{:>7}  ",
                          row.self.count == 0 ? "-" : fmt::format("{:.0f}%", 100 * row.blocked / row.self.share));
    }
    const std::string name = style_.width == 0 ? row.label.name : abbreviate(row.label.name, name_width_);
    const std::string where(trim(place(row) + (few ? "  too few samples" : "")));
    if (where.empty()) return text + name + "\n";
    text += padded(name, name_width_) + "  ";
    return (few ? style_.dim(text + where) : text + style_.dim(where)) + "\n";
  }

  const Report& report_;
  const Summary& summary_;
  const Style& style_;
  bool by_total_;
  size_t name_width_ = 0;
};

}  // namespace

Bytes write_table(Report& report, const Style& style) {
  std::string text = style.bold(headline(report.summary)) + "\n\n" + Table(report, report.summary, style).write();
  size_t number = 0;
  for (const auto& part : report.parts()) {
    const Summary summary = report.summarise(part);
    text += style.bold(fmt::format("{} {} · {} to {} · {}", report.options.window > 0 ? "window" : "phase", ++number,
                                   format_duration(part.first), format_duration(part.second),
                                   plural(summary.samples, "sample")));
    text += "\n" + Table(report, summary, style).write();
  }
  return text + footer(report, style);
}

}  // namespace pmp
