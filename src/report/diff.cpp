#include "report/diff.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/units.h"
#include "profile/merge.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

using Verdict = Difference::Verdict;

bool is_change(const Diff::Line& line) {
  return line.difference.verdict == Verdict::more || line.difference.verdict == Verdict::less;
}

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

double Diff::Side::weight_of(const Summary& run) const {
  return timed || run.profile.has_weights() ? run.seconds() : static_cast<double>(run.samples);
}

Diff::Diff(const std::vector<Profile>& before_runs, const std::vector<Profile>& after_runs,
           const ReportOptions& report_options, double margin)
    : options(report_options), same_within(margin) {
  options.view.by_name_only = true;
  options.view.split_threads = false;
  std::vector<const Profile*> profiles;
  std::vector<const Summary*> all;
  std::map<std::string, Label> labels;
  const bool by_total = options.sort == ReportOptions::Sort::total;
  for (const auto* runs : {&before_runs, &after_runs}) {
    Side& side = runs == &before_runs ? before : after;
    for (const Profile& profile : *runs) {
      profiles.push_back(&profile);
      require_same_mode(profiles);
      if (!profile.is_ordered()) check_view(profile, options);
      wall |= profile.is_wall();
      side.timed &= profile.is_timed();
      side.weights |= profile.has_weights();
      const Summary& summary = summaries.emplace_back(profile, options.view);
      if (summary.samples == 0)
        fail("{} has no samples to compare; record for longer, or widen the view", profile.source);
      all.push_back(&summary);
      side.sources.push_back(printable(profile.source));
      side.samples += summary.samples;
      side.effective += summary.effective;
      side.seconds += summary.seconds() / static_cast<double>(runs->size());
      for (const Row& row : summary.rows) {
        if (by_total || row.self.count > 0) labels.insert_or_assign(row.label.name, row.label);
      }
      for (Warning& warning : warnings_for(summary)) {
        const bool matters = warning.code == "phases" || warning.code == "incomplete-recording" ||
                             warning.code == "skipped-lines" ||
                             (warning.code == "few-samples" && summary.samples < kFewestForReport);
        if (matters) warnings.push_back({warning.code, side.sources.back() + ": " + warning.message});
        const auto is_same = [&](const Warning& earlier) { return earlier.message == warning.message; };
        if (warning.code == "imported" && std::none_of(warnings.begin(), warnings.end(), is_same))
          warnings.push_back(warning);
      }
    }
  }

  std::vector<Contest> contests(labels.size());
  for (size_t run = 0; run < all.size(); ++run) {
    std::map<std::string_view, const Estimate*> found;
    for (const Row& row : all[run]->rows) found[row.label.name] = by_total ? &row.total : &row.self;
    auto contest = contests.begin();
    for (const auto& [name, label] : labels) {
      const auto row = found.find(name);
      const Estimate estimate = row == found.end() ? Estimate{0, 0, all[run]->effective} : *row->second;
      (run < before_runs.size() ? contest->before : contest->after)
          .push_back(
              {estimate.share, estimate.effective, (run < before_runs.size() ? before : after).weight_of(*all[run])});
      ++contest;
    }
  }
  auto label = labels.begin();
  for (Difference& difference : compare(contests, margin)) {
    if (!has_intervals()) difference = {difference.before, difference.after, {-1, 1}};
    lines.push_back({(label++)->second, difference});
    detectable = std::max(detectable, difference.detectable);
  }
  std::stable_sort(lines.begin(), lines.end(), [](const Line& a, const Line& b) {
    return std::pair(is_change(a), std::abs(a.change())) > std::pair(is_change(b), std::abs(b.change()));
  });
  for (Warning& warning : warnings_between(all, false)) warnings.push_back(std::move(warning));
}

std::vector<const Diff::Line*> Diff::grown_by(double threshold) const {
  std::vector<const Line*> grown;
  for (const Line& line : lines) {
    if (line.difference.verdict == Verdict::more && line.change() > threshold) grown.push_back(&line);
  }
  return grown;
}

std::vector<Topic> sides_of(const Diff& diff) {
  return {{"before", describe_side(diff.before)}, {"after", describe_side(diff.after)}};
}

std::vector<Topic> conclusions_of(const Diff& diff) {
  if (!diff.has_intervals()) return {{"result", "Weights can't say which of these differences are real."}};
  const auto changed = static_cast<uint64_t>(std::count_if(diff.lines.begin(), diff.lines.end(), is_change));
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

Bytes write_diff_table(const Diff& diff, const Style& style) {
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
    text += (is_change(line) ? style.paint(difference.verdict == Verdict::more ? "31" : "32", row) : row) + "\n";
  }
  if (shown < diff.lines.size())
    text +=
        style.dim(fmt::format("  and {}; --limit shows more", plural(diff.lines.size() - shown, "other row"))) + "\n";
  text += "\n";
  for (const Topic& topic : conclusions_of(diff)) text += topic_line(topic.name, topic.text, style);
  return text + warning_lines(diff.warnings, style);
}

}  // namespace pmp
