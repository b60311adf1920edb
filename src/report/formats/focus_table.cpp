#include "report/formats/focus_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/formats/row_text.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

class FocusTable {
 public:
  FocusTable(const Report& report, const Style& style, bool& any_drifts)
      : options_(report.options), profile_(report.summary.profile), style_(style), any_drifts_(any_drifts) {}

  std::string section(std::string_view title, const std::vector<Focus::Part>& parts) {
    constexpr size_t kUsualParts = 10;
    const size_t shown = std::min(parts.size(), options_.limit.value_or(kUsualParts));
    std::vector<const Label*> labels;
    for (size_t i = 0; i < shown; ++i) labels.push_back(&parts[i].label);
    const std::vector<RowWords> words = words_of(labels, options_);
    const std::string titles =
        fmt::format("  total  {:>13}  {:>7}  ", profile_.has_weights() ? "" : "95% interval", amount_title(profile_));
    const size_t width = text_width(style_);
    const WordColumns columns(words, width - std::min(width, titles.size()), options_.full_names);
    std::string text = style_.dim(titles + std::string(title)) + "\n";
    for (size_t i = 0; i < shown; ++i) {
      const Estimate& share = parts[i].share;
      any_drifts_ |= share.drifts();
      const std::string start = fmt::format("{:>7}  {} {:>7}  {}", format_percent(share.share), interval_column(share),
                                            time_column(share, profile_), columns.name(words[i].name));
      const std::string place(trim(columns.place(words[i].place)));
      text += place.empty() ? finished_line(start) : start + style_.dim(place) + "\n";
    }
    double rest = 0;
    for (size_t i = shown; i < parts.size(); ++i) rest += parts[i].share.share;
    if (shown < parts.size()) {
      text += style_.dim(fmt::format("{:>7}   in {}; --limit shows more", format_percent(rest),
                                     plural(parts.size() - shown, "other"))) +
              "\n";
    }
    return text + "\n";
  }

 private:
  const ReportOptions& options_;
  const Profile& profile_;
  const Style& style_;
  bool& any_drifts_;
};

}  // namespace

std::string focus_table(const Report& report, const Style& style, bool& any_drifts) {
  const Focus& focus = *report.focus;
  if (focus.matches.empty()) return "  no samples in focus\n\n";
  FocusTable table(report, style, any_drifts);
  std::string text = table.section(
      "in focus", {{focus.matches.size() == 1 ? focus.matches[0].label : Label{focus.name}, focus.total}});
  if (focus.matches.size() > 1) text += table.section("matched", focus.matches);
  text += table.section(report.options.view.own ? "nearest caller in your code" : "called by", focus.callers);
  std::vector<Focus::Part> callees = focus.callees;
  if (focus.self.count > 0) {
    const auto smaller =
        std::ranges::find_if(callees, [&](const Focus::Part& part) { return part.share.share < focus.self.share; });
    callees.insert(smaller, {{"[self]"}, focus.self});
  }
  return text + table.section("calls", callees);
}

}  // namespace pmp
