#include "report/formats/row_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "names/qualified_name.h"
#include "names/short_name.h"
#include "profile/processes.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

constexpr size_t kColumnGap = 2;
constexpr size_t kLeastCallsWidth = 20;

std::string place_in_view(const Label& label, const ReportOptions& options) {
  switch (options.view.by) {
    case ViewOptions::By::function: return place_of(label);
    case ViewOptions::By::line:
      if (label.function.empty() || label.function == label.name) return label.module;
      return options.full_names ? label.function : label.short_function;
    case ViewOptions::By::instruction:
      if (label.function.empty()) return label.module;
      return (options.full_names ? label.function : label.short_function) + " " + place_of(label);
    case ViewOptions::By::file: return label.file.empty() ? "" : label.module;
    default: return label.command;
  }
}

/// A constructor is called by the name of its class: `std::regex`.
std::string call_name(const Label& label) {
  const std::string& name = label.short_name();
  const std::vector<std::string_view> parts = split_outside_brackets(name, "::");
  const bool is_constructor = parts.size() > 1 && parts.back() == parts[parts.size() - 2];
  return is_constructor ? name.substr(0, name.rfind("::")) : name;
}

/// The calls that say something: each is a twentieth of its row, and a hundredth of the run.
std::vector<std::string> main_calls(const Row& row, bool full_names) {
  constexpr size_t kMostCalls = 3;
  constexpr double kLeastOfRow = 0.05;
  constexpr double kLeastShare = 0.01;
  std::vector<std::string> calls;
  for (const auto& [label, estimate] : row.library_calls) {
    if (calls.size() == kMostCalls || estimate.share < std::max(kLeastOfRow * row.self.share, kLeastShare)) break;
    calls.push_back(fmt::format("{} {:.0f}%", full_names ? label.name : call_name(label), estimate.share * 100));
  }
  return calls;
}

}  // namespace

size_t text_width(const Style& style) {
  constexpr size_t kWidthInPipe = 120;
  return style.width == 0 ? kWidthInPipe : style.width;
}

std::string interval_column(const Estimate& estimate) {
  return format_interval(estimate) + (estimate.drifts() ? "~" : " ");
}

std::string time_column(const Estimate& estimate, const Profile& profile) {
  if (estimate.count == 0) return "-";
  return estimate.is_rough() && profile.is_timed() ? "?" : format_amount(profile, estimate.seconds);
}

std::vector<const Row*> rows_for_people(const Report& report, const Summary& summary) {
  std::vector<const Row*> rows = report.sorted(summary);
  if (report.options.sort == ReportOptions::Sort::name && !report.options.full_names)
    std::ranges::stable_sort(rows, {}, [](const Row* row) -> const std::string& { return row->label.short_name(); });
  if (summary.view.options().own && std::ranges::any_of(rows, [](const Row* row) { return row->label.own; }))
    std::erase_if(rows, [](const Row* row) { return !row->label.own && row->self.count == 0; });
  return rows;
}

std::vector<RowWords> words_of(const std::vector<const Label*>& labels, const ReportOptions& options) {
  std::vector<RowWords> words;
  words.reserve(labels.size());
  for (std::string& name : options.names_of(labels))
    words.push_back({std::move(name), place_in_view(*labels[words.size()], options), {}, options.view.is_by_task()});
  return words;
}

std::vector<RowWords> words_of(const std::vector<const Row*>& rows, const ReportOptions& options) {
  std::vector<RowWords> words = words_of(labels_of(rows), options);
  for (size_t i = 0; i < rows.size(); ++i) words[i].calls = main_calls(*rows[i], options.full_names);
  return words;
}

WordColumns::WordColumns(const std::vector<RowWords>& rows, size_t room, bool full_names) : full_names_(full_names) {
  constexpr size_t kWidestPadding = 60;  // With full names.
  constexpr size_t kAmpleName = 32;      // A name gives up nothing below this for the sake of calls.
  constexpr size_t kAmpleCalls = 26;
  constexpr size_t kLeastPlace = 8;
  size_t longest_name = 0;
  size_t longest_place = 0;
  bool any_calls = false;
  for (const RowWords& row : rows) {
    longest_name = std::max(longest_name, display_width(row.name));
    longest_place = std::max(longest_place, display_width(row.place));
    any_calls |= !row.calls.empty();
    places_are_commands_ |= row.place_is_command;
  }
  if (full_names) {
    name_ = std::min(longest_name, kWidestPadding);
    place_ = std::min(longest_place, kWidestPadding);
    calls_ = SIZE_MAX;
    return;
  }
  const auto left_by = [room](size_t used) { return room - std::min(room, used); };
  place_ = std::min(longest_place, std::max(room / 3, left_by(longest_name + kColumnGap)));
  if (place_ < std::min(longest_place, kLeastPlace)) place_ = 0;
  const size_t beside_name = place_ == 0 ? 0 : place_ + kColumnGap;
  name_ = std::min(longest_name, left_by(beside_name));
  if (any_calls && left_by(kAmpleName + beside_name + kColumnGap) >= kLeastCallsWidth)
    name_ = std::min(name_, std::max(kAmpleName, left_by(beside_name + kColumnGap + kAmpleCalls)));
  calls_ = left_by(name_ + beside_name + kColumnGap);
  all_fit_ = name_ == longest_name && place_ == longest_place;
}

bool WordColumns::has_room_for_calls() const { return calls_ >= kLeastCallsWidth; }

std::string WordColumns::name(const std::string& text) const {
  return padded(full_names_ ? text : fit_name(text, name_), name_) + std::string(kColumnGap, ' ');
}

std::string WordColumns::place(const std::string& text) const {
  if (place_ == 0) return "";
  if (places_are_commands_ && !full_names_)
    return padded(shorten_command(text, place_), place_) + std::string(kColumnGap, ' ');
  return padded(full_names_ ? text : fit_name(text, place_), place_) + std::string(kColumnGap, ' ');
}

std::string WordColumns::calls(const RowWords& row, size_t width) const {
  std::string text;
  for (const std::string& call : row.calls) {
    const std::string longer = text.empty() ? call : fmt::format("{}, {}", text, call);
    if (!full_names_ && display_width(longer) > width) break;
    text = longer;
  }
  if (!text.empty() || row.calls.empty() || width < kLeastCallsWidth) return text;
  const std::string& first = row.calls[0];
  const size_t space = first.rfind(' ');
  return fit_name(first.substr(0, space), width - (first.size() - space)) + first.substr(space);
}

std::string finished_line(std::string text) {
  text.erase(text.find_last_not_of(' ') + 1);
  return text + "\n";
}

}  // namespace pmp
