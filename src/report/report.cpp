#include "report/report.h"

#include <algorithm>

#include "base/error.h"
#include "base/thread_choice.h"
#include "base/units.h"
#include "report/checks/warnings.h"
#include "report/model/idle_threads.h"

namespace pmp {

namespace {

ViewOptions without_focus(ViewOptions view) {
  view.focus.clear();
  return view;
}

}  // namespace

std::vector<std::string> ReportOptions::names_of(const std::vector<const Label*>& labels) const {
  if (!full_names) return shown_names(labels);
  std::vector<std::string> names;
  names.reserve(labels.size());
  for (const Label* label : labels) names.push_back(label->name);
  return names;
}

Report::Report(const Profile& profile, ReportOptions report_options)
    : options(std::move(report_options)), summary(profile, options.view) {
  if (!options.view.focus.empty()) unfocused.emplace(profile, without_focus(options.view));
  judge();
}

Report::Report(const Report& other, const ViewOptions& view) : options(other.options), summary(other.summary, view) {
  options.view = view;
  if (other.unfocused) unfocused.emplace(*other.unfocused, without_focus(view));
  judge();
}

void Report::judge() {
  if (unfocused) focus.emplace(*unfocused, options.view);
  warnings = warnings_for(whole());
  if (focus && focus->matches.empty()) warnings.push_back(warning_of_empty_focus(options.view.focus));
  for (Warning& warning : warnings_of_missing_data(summary.profile, options.view.by, options.locks, options.stalls))
    warnings.push_back(std::move(warning));
}

Report& Report::for_people() {
  if (options.view.name_system_calls) return *this;
  // NOLINTNEXTLINE(modernize-make-unique): the constructor is private.
  if (!for_people_) for_people_.reset(new Report(*this, options.view_for_people()));
  return *for_people_;
}

std::unique_ptr<Report> Report::without_idle_threads() const {
  const ViewOptions& view = options.view;
  if (options.idle || focus || view.split_threads || view.is_by_task() || !view.threads.empty()) return nullptr;
  ReportOptions fewer = options;
  fewer.view.hidden_threads = idle_threads(summary);
  return fewer.view.hidden_threads.empty() ? nullptr : std::make_unique<Report>(summary.profile, std::move(fewer));
}

std::vector<const Row*> Report::sorted(const Summary& part) const {
  std::vector<const Row*> rows;
  rows.reserve(part.rows.size());
  for (const Row& row : part.rows) rows.push_back(&row);
  std::stable_sort(rows.begin(), rows.end(), [this](const Row* a, const Row* b) {
    if (options.sort == ReportOptions::Sort::name) return a->label.name < b->label.name;
    return options.sort == ReportOptions::Sort::total && a->total.share > b->total.share;
  });
  return rows;
}

std::vector<std::pair<Nanos, Nanos>> Report::parts() const {
  constexpr Nanos kMostWindows = 1000;
  std::vector<std::pair<Nanos, Nanos>> parts;
  const Nanos end = summary.from + summary.duration;
  if (options.window > 0) {
    const Nanos window = std::max(options.window, summary.duration / kMostWindows);
    for (Nanos at = summary.from; at < end; at = parts.back().second) {
      // A sliver at the end joins the last window.
      parts.emplace_back(at, end - at < window + window / 10 ? end : at + window);
    }
  } else if (options.phases) {
    parts.emplace_back(summary.from, end);
    for (const Nanos change : whole().changes) {
      parts.back().second = change;
      parts.emplace_back(change, end);
    }
  }
  return parts;
}

std::string Report::part_name(size_t number) const {
  return options.window == 0 && number < summary.phase_names.size() ? summary.phase_names[number] : "";
}

Summary Report::summarise(std::pair<Nanos, Nanos> part) const {
  ViewOptions view = options.view;
  std::tie(view.from, view.to) = part;
  return {summary.profile, view};
}

bool Report::holds_are_estimated() const {
  const Facts& facts = summary.profile.facts;
  // Merged runs may have several methods.
  const bool only_agents = facts.is(fact::kStopMethod, StopMethod::agent) && facts.alternatives(fact::kStopMethod) == 1;
  return (summary.profile.is_remote() || facts.has(fact::kHasRemoteRuns)) && !only_agents;
}

void check_view(const Profile& profile, const ReportOptions& options) {
  const ViewOptions& view = options.view;
  if (!profile.is_ordered() && (view.from > 0 || view.to != kNever || options.phases || options.window > 0))
    fail("the samples of {} have no times; leave out --from, --to, --phases and --window", profile.source);
  if (view.from > 0 && view.from >= profile.duration) {
    fail("--from {} is after the end of the run, which took {}", format_duration(view.from),
         format_duration(profile.duration));
  }
  for (const std::string& wanted : view.threads) {
    constexpr size_t kMostListed = 20;
    std::vector<std::string> known;
    bool found = false;
    for (const Catalog::Thread& thread : profile.catalog.threads) {
      found |= is_chosen({wanted}, thread.tid, thread.name);
      if (const std::string title = thread_title(thread);
          known.size() < kMostListed && std::ranges::count(known, title) == 0)
        known.push_back(title);
    }
    if (!found)
      fail("{} has no thread '{}'; it has {}", profile.source, wanted,
           known.empty() ? "none" : printable(join(known, ", ")));
  }
}

std::string thread_title(const Catalog::Thread& thread) {
  // Imports may lack either.
  if (thread.tid == 0) return thread.name.empty() ? "[all threads]" : thread.name;
  return fmt::format("{} ({})", thread.name.empty() ? "thread" : thread.name, thread.tid);
}

}  // namespace pmp
