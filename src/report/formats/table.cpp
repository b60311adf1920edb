#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/units.h"
#include "report/formats/focus_table.h"
#include "report/formats/instruction_table.h"
#include "report/formats/latency.h"
#include "report/formats/profile_formats.h"
#include "report/formats/row_text.h"
#include "report/formats/task_stacks.h"
#include "report/formats/text_parts.h"
#include "report/model/process_rows.h"

namespace pmp {
namespace {

/// Room is made for the library calls of a row with this share.
constexpr double kLargeRow = 0.05;

/// What the C library has below every main() and every thread.
bool is_start_up(std::string_view name) {
  return name == "_start" || name == "start_thread" || name == "clone" || name == "clone3" ||
         name.starts_with("__libc_start_") || name.starts_with("[libc.so");
}

/// The marks that any of a report's tables has used, and that need explaining.
struct Legend {
  bool library_time = false;
  bool tie = false;
  bool drift = false;
  bool skid = false;

  std::string text(const Style& style) const {
    std::string lines;
    const auto add = [&](bool used, std::string_view words) {
      if (used) lines += style.dim(wrapped(words, text_width(style))) + "\n";
    };
    add(library_time, "self includes the libraries that a function calls; --by function lists them");
    add(tie, "≈ tied with the row above: the samples don't say which is larger");
    add(drift, kDriftLegend);
    add(skid, kSkidNote);
    return lines.empty() ? lines : lines + "\n";
  }
};

class Table {
 public:
  Table(const Report& report, const Summary& summary, const Style& style, Legend& legend)
      : report_(report),
        summary_(summary),
        style_(style),
        legend_(legend),
        by_total_(report.options.sort == ReportOptions::Sort::total) {}

  std::string write() {
    if (summary_.samples == 0) return "  no samples\n\n";
    const std::vector<const Row*> rows = rows_for_people(report_, summary_);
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
    if (summary_.samples < kFewestForRanking && !summary_.profile.has_weights())
      std::ranges::stable_sort(rows, {}, [](const Row* row) -> const std::string& { return row->label.short_name(); });

    const std::vector<RowWords> words = words_of(rows, report_.options);
    const WordColumns tail_columns = choose_columns(words);
    const size_t head = rows_in_head(rows, words, tail_columns);
    const WordColumns columns = columns_for({words.begin(), words.begin() + static_cast<ptrdiff_t>(head)});
    const bool any_calls = std::ranges::any_of(words, [](const RowWords& row) { return !row.calls.empty(); });
    legend_.library_time |= any_calls;
    std::string title(name_of(report_.options.view.by));
    if (any_calls && columns.has_room_for_calls()) {
      title = padded(title + " ", display_width(columns.name("") + columns.place(""))) + "of which";
    }
    std::string text = style_.dim(number_titles() + title) + "\n";
    for (size_t i = 0; i < rows.size(); ++i)
      text += line(*rows[i], i > 0 && is_tie(*rows[i - 1], *rows[i]), words[i], i < head ? columns : tail_columns);
    if (hidden > 0) {
      text += style_.dim(fmt::format("{:>7}   in {}; --limit shows more", by_total_ ? "" : format_percent(rest),
                                     plural(hidden, "other row"))) +
              "\n";
    }
    return text + "\n";
  }

  WordColumns columns_for(const std::vector<RowWords>& words) const {
    const size_t width = text_width(style_);
    return {words, width - std::min(width, display_width(number_titles())), report_.options.full_names};
  }

  /// The large rows get columns of their own where a long name further down would crowd their calls out.
  size_t rows_in_head(const std::vector<const Row*>& rows, const std::vector<RowWords>& words,
                      const WordColumns& columns) const {
    size_t head = 0;
    bool crowded = false;
    for (; head < rows.size() && main_of(*rows[head]).share >= kLargeRow; ++head)
      crowded |= columns.calls(words[head]) != join(words[head].calls, ", ");
    return crowded ? head : rows.size();
  }

  /// In a narrow terminal the names count for more than the time, and then than the second share.
  WordColumns choose_columns(const std::vector<RowWords>& words) {
    constexpr size_t kNarrow = 100;
    constexpr size_t kVeryNarrow = 70;
    const size_t width = text_width(style_);
    with_time_ = with_other_share_ = true;
    with_time_ = width >= kNarrow || columns_for(words).all_fit();
    with_other_share_ = width >= kVeryNarrow || columns_for(words).all_fit();
    return columns_for(words);
  }

  std::string last_numbers(std::string_view other_share, std::string_view time, std::string_view blocked) const {
    std::string text;
    if (with_other_share_) text += fmt::format("{:>7}  ", other_share);
    if (with_time_) text += fmt::format("{:>7}  ", time);
    if (summary_.profile.knows_blocked()) text += fmt::format("{:>7}  ", blocked);
    return text;
  }

  std::string number_titles() const {
    return fmt::format("{:>7}  {:>13}  ", by_total_ ? "total" : "self",
                       summary_.profile.has_weights() ? "" : "95% interval") +
           last_numbers(by_total_ ? "self" : "total", amount_title(summary_.profile), "blocked");
  }

  bool is_tie(const Row& above, const Row& row) const {
    return report_.options.sort == ReportOptions::Sort::self && row.run_rank != 0 && row.run_rank == above.run_rank &&
           row.self.count >= kFewestForShare;
  }

  std::string line(const Row& row, bool tie, const RowWords& words, const WordColumns& columns) {
    constexpr std::string_view kFew = "too few samples";
    const Estimate& main = main_of(row);
    legend_.tie |= tie;
    legend_.drift |= main.drifts();
    const std::string numbers =
        fmt::format("{}{:>6}  {} ", tie ? "≈" : " ", format_percent(main.share), interval_column(main)) +
        last_numbers(format_percent((by_total_ ? row.self : row.total).share), time_column(main, summary_.profile),
                     fmt::format("{:.0f}%", 100 * ratio(row.total_blocked, row.total.share)));
    const std::string name = columns.name(words.name);
    const std::string place = columns.place(words.place);
    const bool inline_calls = columns.has_room_for_calls();
    if (row.total.is_rough()) {
      const std::string all = numbers + name + place + std::string(inline_calls ? kFew : "");
      return style_.dim(all.substr(0, all.find_last_not_of(' ') + 1)) + "\n";
    }
    const bool calls_below = !inline_calls && !words.calls.empty() && main.share >= kLargeRow;
    const std::string calls = inline_calls ? columns.calls(words) : "";
    if (trim(place).empty() && calls.empty() && !calls_below) return finished_line(numbers + name);
    std::string text = numbers + name + style_.dim(calls.empty() ? trim(place) : place) + calls;
    if (calls_below) {
      constexpr std::string_view kLead = "          of which ";
      const std::string below = columns.calls(words, text_width(style_) - std::min(text_width(style_), kLead.size()));
      if (!below.empty()) text += "\n" + style_.dim(kLead) + below;
    }
    return text + "\n";
  }

  const Report& report_;
  const Summary& summary_;
  const Style& style_;
  Legend& legend_;
  bool by_total_;
  bool with_time_ = true;
  bool with_other_share_ = true;
};

/// The busiest processes, to stand above the functions of them all.
std::string process_table(const Report& report, const Style& style, Legend& legend) {
  constexpr size_t kMostProcesses = 8;
  ReportOptions options = report.options;
  options.view.by = ViewOptions::By::process;
  options.view.split_threads = false;
  options.limit = options.limit.value_or(kMostProcesses);
  const Report by_process(report.summary.profile, options);
  return Table(by_process, by_process.summary, style, legend).write();
}

/// How to go on from the first row. Only a name that a shell takes as it is goes into the advice.
std::string next_step(const Report& report, const Style& style) {
  const Summary& summary = report.summary;
  if (report.focus || report.options.flat || summary.rows.empty() || summary.rows[0].library_calls.empty()) return "";
  constexpr size_t kLongestAdvice = 32;
  std::string name = summary.rows[0].label.short_name();
  if (name.size() > kLongestAdvice) name.erase(0, name.rfind(':') + 1);
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == ':';
  };
  return topic_line(
      "next",
      fmt::format("--focus {} shows its callers and callees; --open shows the page",
                  name.size() <= kLongestAdvice && std::ranges::all_of(name, is_plain) ? name : "FUNCTION"),
      {style.colour, text_width(style)});
}

}  // namespace

Bytes write_table(Report& given, const Style& style) {
  const Report& report = given.for_people();
  const auto parts = report.parts();
  Legend legend;
  std::string text = headline_lines(report.whole(), style) + "\n" + caveats(report, style);
  if (!report.options.flat && !report.focus && report.summary.samples > 0 &&
      has_several_processes(report.summary.profile))
    text += process_table(report, style, legend);
  text += latency_sections(report, style);
  legend.skid = report.options.view.by == ViewOptions::By::instruction;
  const std::string listing = report.focus && legend.skid ? instruction_table(report, style) : "";
  text += listing;
  if (report.focus && !legend.skid) text += focus_table(report, style, legend.drift);
  const bool has_rows = !report.focus || report.options.view.split_threads || (legend.skid && listing.empty());
  if (report.focus && (has_rows || !parts.empty())) text += "The shares below are of the samples in focus.\n\n";
  const std::unique_ptr<Report> active = report.without_idle_threads();
  const Report& shown = active ? *active : report;
  if (has_rows) text += idle_note(report, shown, style) + Table(shown, shown.summary, style, legend).write();
  size_t number = 0;
  for (const auto& part : parts) {
    const Summary summary = shown.summarise(part);
    const std::string name = report.part_name(number);
    text += style.bold(fmt::format("{} {} · {} to {} · {}{}", report.options.window > 0 ? "window" : "phase", ++number,
                                   format_duration(part.first), format_duration(part.second),
                                   plural(summary.samples, "sample"), name.empty() ? "" : " · " + name));
    text += "\n" + Table(report, summary, style, legend).write();
  }
  const bool is_about_tasks = report.options.view.split_threads || report.options.view.is_by_task();
  text += legend.text(style) + (is_about_tasks ? task_stack_table(report.summary.profile.facts, style) : "");
  return text + footer(report, {style.colour, text_width(style)}) + next_step(report, style);
}

}  // namespace pmp
