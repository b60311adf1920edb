#include "report/diff/diff.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "profile/merge.h"
#include "report/checks/codes.h"
#include "report/checks/warnings.h"

namespace pmp {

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
        const bool matters =
            warning.is_one_of({warning::kPhases, warning::kIncompleteRecording, warning::kSkippedLines}) ||
            (warning.code == warning::kFewSamples && summary.samples < kFewestForReport);
        if (matters) warnings.push_back({warning.code, side.sources.back() + ": " + warning.message});
        const auto is_same = [&](const Warning& earlier) { return earlier.message == warning.message; };
        if (warning.code == warning::kImported && std::none_of(warnings.begin(), warnings.end(), is_same))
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
    return std::pair(a.is_change(), std::abs(a.change())) > std::pair(b.is_change(), std::abs(b.change()));
  });
  for (Warning& warning : warnings_between(all, false)) warnings.push_back(std::move(warning));
}

std::vector<const Diff::Line*> Diff::grown_by(double threshold) const {
  std::vector<const Line*> grown;
  for (const Line& line : lines) {
    if (line.difference.verdict == Difference::Verdict::more && line.change() > threshold) grown.push_back(&line);
  }
  return grown;
}

}  // namespace pmp
