#include "pmp/live_panel.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/units.h"
#include "report/checks/codes.h"
#include "report/formats/row_text.h"
#include "report/formats/text_parts.h"
#include "report/model/harm_text.h"

namespace pmp {
namespace {

using Ink = Screen::Ink;

template <typename Choice>
void advance(Choice& choice, int choices) {
  choice = static_cast<Choice>((static_cast<int>(choice) + 1) % choices);
}

/// Solid as far as the share is sure, and shaded across its interval.
std::string interval_bar(const Estimate& estimate, int width, double full) {
  std::string bar;
  for (int i = 0; i < width; ++i) {
    const double place = (i + 0.5) / width * full;
    bar += place < estimate.run_interval.low                          ? "█"
           : place < estimate.run_interval.high && estimate.count > 0 ? "░"
                                                                      : " ";
  }
  return bar;
}

bool has_text(const Label& label, const std::string& text) {
  const auto has = [&](std::string_view part) {
    return strcasestr(std::string(part).c_str(), text.c_str()) != nullptr;
  };
  return has(label.name) || has(label.short_name()) || has(label.module) || has(base_name(label.file)) ||
         has(label.function);
}

}  // namespace

LivePanel::LivePanel(const ReportOptions& options) : options_(options) {
  options_.view = options.view_for_people();
  // These shape the final report only.
  options_.view.split_threads = false;
  options_.view.from = 0;
  options_.view.to = kNever;
}

void LivePanel::summarise(const LiveProfile& live) {
  all_.emplace(live.profile(), options_);
  of_thread_.reset();
  if (!thread_) return;
  ViewOptions view = options_.view;
  view.threads = {std::to_string(live.profile().catalog.threads[*thread_].tid)};
  of_thread_.emplace(live.profile(), view);
}

void LivePanel::choose_next_thread() {
  // By number and not by share, which changes between two presses.
  const std::map<Id, Estimate>& threads = all_->summary.threads;
  const auto next = thread_ ? threads.upper_bound(*thread_) : threads.begin();
  thread_ = next == threads.end() ? std::nullopt : std::optional(next->first);
}

void LivePanel::type(int key) {
  typing_ = key != Screen::kEnter && key != Screen::kEscape;
  scrolled_ = 0;
  if (key == Screen::kEscape) {
    filter_.clear();
  } else if (key == Screen::kBackspace) {
    while (!filter_.empty() && (filter_.back() & 0xc0) == 0x80) filter_.pop_back();
    if (!filter_.empty()) filter_.pop_back();
  } else if (key >= ' ' && key < Screen::kUp) {
    filter_ += static_cast<char>(key);
  }
}

bool LivePanel::handle(int key) {
  if (typing_) {
    type(key);
    return false;
  }
  switch (key) {
    case '/':
    case 'f':
      typing_ = true;
      filter_.clear();
      return false;
    case Screen::kUp: --scrolled_; return false;
    case Screen::kDown: ++scrolled_; return false;
    case Screen::kPageUp: scrolled_ -= page_; return false;
    case Screen::kPageDown: scrolled_ += page_; return false;
    case Screen::kHome: break;
    case 's': advance(options_.sort, 3); break;
    case 'b': advance(options_.view.by, 4); break;
    case 'o': options_.view.own = !options_.view.own; break;
    case 't': choose_next_thread(); break;
    case Screen::kEscape:
      filter_.clear();
      thread_.reset();
      break;
    default: return false;
  }
  scrolled_ = 0;
  return true;
}

void LivePanel::draw(Screen& screen, const LiveProfile& live, std::string_view state) {
  const Summary& summary = all_->whole();

  const auto width = static_cast<size_t>(screen.width());
  const std::vector<std::string> parts = headline_parts(summary);
  const std::string title = fmt::format(" {} ({}) · {}", program_of(summary.profile), parts[0], parts[1]);
  const size_t room = width - std::min(width, display_width(state) + 2);
  screen.go_to(0);
  screen.put(fmt::format("{} {} ", padded(abbreviate(title, room), room), state), Ink::bar);

  screen.go_to(1);
  screen.put(" samples ", Ink::dim);
  screen.put(fmt::format("{} in {} · {} of {} asked", with_commas(summary.samples), format_duration(summary.duration),
                         format_rate(summary.achieved_rate()), format_rate(summary.profile.asked_rate())));
  screen.go_to(2);
  screen.put(" stops   ", Ink::dim);
  screen.put(fmt::format("{} · {:.2f}%{}", describe_holds(live.tally(), live.tally().holds),
                         live.tally().held_share(summary.duration) * 100,
                         all_->holds_are_estimated() ? " (estimated)" : ""));
  screen.go_to(3);
  // A run has few samples at first.
  std::vector<std::string> codes;
  for (const Warning& warning : all_->warnings) {
    if (!warning.is_one_of({warning::kFewSamples, warning::kNoMatch})) codes.emplace_back(warning.code.name);
  }
  const std::vector<Harm> harms = summary.profile.facts.harms(fact::kHarmed);
  if (!harms.empty()) codes.insert(codes.begin(), describe_harm(harms.back()));
  if (!codes.empty()) screen.put(" warning " + join(codes, ", ") + " (the report will say more)", Ink::warning);
  draw_rows(screen, draw_threads(screen, live.tally(), 4));
  draw_keys(screen);
}

int LivePanel::draw_threads(Screen& screen, const Tally& tally, int row) const {
  std::vector<std::pair<Id, Estimate>> threads = all_->summary.busiest_threads();
  const auto shown = std::min(threads.size(), static_cast<size_t>(std::max(screen.height() - 8, 0) / 4));
  if (shown == 0) return row;
  const auto chosen =
      std::find_if(threads.begin(), threads.end(), [this](auto& each) { return each.first == thread_; });
  if (chosen != threads.end() && chosen >= threads.begin() + static_cast<ptrdiff_t>(shown))
    threads[shown - 1] = *chosen;
  screen.go_to(row++);
  screen.put(fmt::format("  share   95% interval     held  thread{}",
                         shown < threads.size() ? fmt::format(" ({} of {})", shown, threads.size()) : ""),
             Ink::dim);
  for (size_t i = 0; i < shown; ++i) {
    const auto& [thread, estimate] = threads[i];
    screen.go_to(row++);
    screen.put(fmt::format("{}{:>6}  {}  {:>7}  {}", thread == thread_ ? ">" : " ", format_percent(estimate.share),
                           format_interval(estimate), format_duration(tally.typical_of(tally.of_thread(thread))),
                           thread_title(all_->summary.profile.catalog.threads[thread])),
               thread == thread_ ? Ink::bold : Ink::normal);
  }
  return row + 1;
}

void LivePanel::draw_rows(Screen& screen, int first_row) {
  const Summary& summary = of_thread_ ? *of_thread_ : all_->summary;
  const bool by_total = options_.sort == ReportOptions::Sort::total;
  std::vector<const Row*> rows = rows_for_people(*all_, summary);
  std::erase_if(rows, [this](const Row* row) { return !has_text(row->label, filter_); });
  page_ = std::max(screen.height() - first_row - 2, 1);
  scrolled_ = std::clamp(scrolled_, 0, std::max(static_cast<int>(rows.size()) - page_, 0));
  double full = 0;
  for (const Row* row : rows) full = std::max(full, (by_total ? row->total : row->self).run_interval.high);
  rows.erase(rows.begin(), rows.begin() + scrolled_);
  rows.resize(std::min(rows.size(), static_cast<size_t>(page_)));
  const std::vector<RowWords> words = words_of(rows, options_);
  constexpr int kNumbersWidth = 34;
  const int bar_width = screen.width() >= 100 ? (screen.width() - 60) / 6 : 0;
  const WordColumns columns(words, static_cast<size_t>(std::max(screen.width() - bar_width - kNumbersWidth, 16)),
                            options_.full_names);

  std::string title(name_of(options_.view.by));
  if (thread_) title += " in " + thread_title(summary.profile.catalog.threads[*thread_]);
  if (options_.view.own) title += ", with its library calls";
  if (!options_.view.focus.empty()) title += ", in stacks with " + printable(options_.view.focus);
  if (!filter_.empty()) title += fmt::format(", matching '{}'", printable(filter_));
  screen.go_to(first_row);
  screen.put(
      fmt::format("{:>7}   95% interval  {:>7}  {:{}}{}", by_total ? "total" : "self", by_total ? "self" : "total", "",
                  bar_width == 0 ? 0 : bar_width + 1, padded(title, static_cast<size_t>(screen.width()))),
      Ink::bar);
  screen.go_to(first_row + 1);
  if (rows.empty()) screen.put(summary.samples == 0 ? "  no samples yet" : "  nothing matches", Ink::dim);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = *rows[i];
    const Estimate& main = by_total ? row.total : row.self;
    const Ink ink = row.total.is_rough() ? Ink::dim : Ink::normal;
    screen.go_to(first_row + 1 + static_cast<int>(i));
    screen.put(fmt::format("{:>7}  {} {:>7}  ", format_percent(main.share), interval_column(main),
                           format_percent((by_total ? row.self : row.total).share)),
               ink);
    if (bar_width > 0) screen.put(interval_bar(main, bar_width, full) + " ", Ink::accent);
    screen.put(columns.name(words[i].name), ink);
    screen.put(columns.place(words[i].place), Ink::dim);
    screen.put(columns.calls(words[i]), ink);
  }
}

void LivePanel::draw_keys(Screen& screen) const {
  screen.go_to(screen.height() - 1);
  const std::string blanks(static_cast<size_t>(screen.width()), ' ');
  if (typing_) {
    screen.put(" filter: ", Ink::bold);
    screen.put(printable(filter_) + "_");
    return screen.put("   Enter keeps it, Esc drops it" + blanks, Ink::dim);
  }
  constexpr std::array<std::string_view, 3> kOrders{"self", "total", "name"};
  const std::string sort = fmt::format("sort: {}", kOrders[static_cast<size_t>(options_.sort)]);
  const std::array<std::pair<std::string_view, std::string_view>, 9> keys{{{"q", "quit"},
                                                                           {"p", "pause"},
                                                                           {"r", "reset"},
                                                                           {"s", sort},
                                                                           {"/", "filter"},
                                                                           {"t", "thread"},
                                                                           {"b", "by"},
                                                                           {"o", "own"},
                                                                           {"↑↓", ""}}};
  for (const auto& [key, meaning] : keys) {
    screen.put(fmt::format(" {} ", key), Ink::bold);
    screen.put(fmt::format("{} ", meaning), Ink::dim);
  }
  screen.put(blanks);
}

}  // namespace pmp
