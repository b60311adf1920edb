// The data of the page of a diff. The page makes no verdicts of its own, so it is given those of `pmp diff` for the
// whole runs and their phases, and the same again for each of the busiest threads.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "base/units.h"
#include "report/diff/diff_formats.h"
#include "report/formats/json_text.h"
#include "report/page/page_data.h"

namespace pmp {
namespace {

class DiffPage {
 public:
  explicit DiffPage(const Diff& diff) : diff_(diff) {
    for (const Summary& run : diff.summaries) {
      runs_.emplace_back(run, view_with_libraries(diff.options));
      duration_ = std::max(duration_, run.duration);
      steps_ = std::min(steps_, time_steps(run));
    }
    for (size_t run = 0; run < runs_.size(); ++run) add_run(run);
    for (size_t i = 0; i < data_.tree().labels.size(); ++i) labels_[data_.tree().labels[i].name] = i;
  }

  std::string json_fields() const {
    std::vector<std::string> cases = json_cases(diff_, "null");
    add_thread_cases(cases);
    return fmt::format(R"("headline":[],"topics":{},"tracks":{},"by":"{}","inverted":false,"diff":{{"sides":{},)"
                       R"("intervals":{},"from":{},"duration":{},"steps":{},"runs":[{},{}],"cases":[{}]}},{})",
                       json_topics(conclusions_of(diff_)), json_strings(threads_), name_of(diff_.options.view.by),
                       json_topics(sides_of(diff_)), diff_.has_intervals(), to_seconds(runs_[0].from),
                       to_seconds(duration_), steps_, diff_.before.sources.size(), diff_.after.sources.size(),
                       fmt::join(cases, ","), data_.json_fields(diff_.options));
  }

 private:
  bool is_after(size_t run) const { return run >= diff_.before.sources.size(); }

  /// Threads are matched across runs by their names. A track is one name in one run.
  void add_run(size_t run) {
    Summary& summary = runs_[run];
    std::map<Id, Id> tracks;
    for (const auto& [thread, estimate] : summary.threads) {
      const std::string& name = summary.profile.catalog.threads[thread].name;
      const auto [entry, fresh] = thread_numbers_.try_emplace(name, threads_.size());
      if (fresh) threads_.push_back(name);
      tracks[thread] = static_cast<Id>(entry->second * runs_.size() + run);
      thread_runs_[name].insert(run);
      thread_shares_[name] += estimate.share;
    }
    data_.add(
        summary, [&](Id thread) { return tracks[thread]; }, steps_, duration_, scale_of(run));
  }

  /// Times stay times, for one run on average. Other weights make each side the same size.
  double scale_of(size_t run) const {
    constexpr double kSideWeight = 1e14 * PageData::kUnit;
    const Diff::Side& side = is_after(run) ? diff_.after : diff_.before;
    if (steps_ > 1) return ratio(1, side.sources.size());
    double total = 0;
    for (size_t other = 0; other < runs_.size(); ++other)
      total += is_after(other) == is_after(run) ? side.weight_of(runs_[other]) : 0;
    return kSideWeight * side.weight_of(runs_[run]) / total / runs_[run].weight;
  }

  void add_thread_cases(std::vector<std::string>& cases) const {
    // Each is a comparison of its own, which reads all runs again.
    constexpr size_t kMostThreads = 8;
    if (threads_.size() < 2 || !diff_.options.view.threads.empty()) return;
    std::vector<std::string> names = threads_;
    std::erase_if(names, [&](const std::string& name) { return thread_runs_.at(name).size() < runs_.size(); });
    std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) { return thread_shares_.at(name); });
    names.resize(std::min(names.size(), kMostThreads));
    std::array<std::vector<Profile>, 2> sides;
    for (size_t run = 0; run < runs_.size(); ++run) sides[is_after(run) ? 1 : 0].push_back(runs_[run].profile);
    for (const std::string& name : names) {
      ReportOptions options = diff_.options;
      options.view.threads = {name};
      const Diff of_thread(sides[0], sides[1], options, diff_.same_within);
      for (std::string& each : json_cases(of_thread, json_string(name))) cases.push_back(std::move(each));
    }
  }

  /// The whole runs, and then each phase.
  std::vector<std::string> json_cases(const Diff& diff, const std::string& thread) const {
    const bool is_own = diff.options.view_for_people().own;
    const std::vector<Diff::Line> none;
    std::vector<std::string> cases;
    for (const Diff::Part& part : diff.parts) {
      std::vector<const Summary*> runs(part.before.runs.begin(), part.before.runs.end());
      runs.insert(runs.end(), part.after.runs.begin(), part.after.runs.end());
      const auto write_range = [&](const Summary* run) {
        const auto step_of = [&](Nanos time) { return std::llround(ratio(time - runs_[0].from, duration_) * steps_); };
        return fmt::format(R"({{"from":{},"to":{}}})", step_of(run->from), step_of(run->from + run->duration));
      };
      const bool is_whole = &part == &diff.whole();
      const std::vector<Diff::Line>& flat = is_whole && !diff.options.view.own ? diff.lines : none;
      const bool timed = diff.before.timed && diff.after.timed;
      cases.push_back(fmt::format(
          R"({{"thread":{},"phase":{},"leads":{},"ranges":{},"findings":{},"byTime":{},"seconds":{},"own":{},"all":{}}})",
          thread, json_string(part.phase), !diff.findings.empty() && diff.findings[0].part == &part,
          is_whole ? "null" : json_array(runs, write_range), json_topics(findings_of(diff)),
          part.basis != RunComparison::Basis::share,
          timed ? fmt::format("[{},{}]", part.seconds_before(1), part.seconds_after(1)) : "null",
          json_lines(is_own ? part.lines : none), json_lines(is_own ? flat : part.lines)));
    }
    return cases;
  }

  /// Lines come with the changes first. Of the rest, the page needs only the first few hundred.
  std::string json_lines(const std::vector<Diff::Line>& lines) const {
    constexpr size_t kMostUnchanged = 300;
    const auto write = [](const Difference& shares, const Difference& judged) {
      return fmt::format(
          R"({{"before":{:.5g},"after":{:.5g},"change":{:.5g},"low":{:.5g},"high":{:.5g},"verdict":"{}"}})",
          shares.before, shares.after, judged.change(), judged.interval.low, judged.interval.high,
          name_of(judged.verdict));
    };
    std::vector<std::string> rows;
    for (const Diff::Line& line : lines) {
      const auto label = labels_.find(line.label.name);
      const auto cause = line.explained_by.empty() ? labels_.end() : labels_.find(line.explained_by);
      if (label == labels_.end() || (rows.size() >= kMostUnchanged && line.judged().direction() == 0)) continue;
      rows.push_back(fmt::format(R"({{"label":{},"total":{},"self":{}{}}})", label->second,
                                 write(line.total, line.judged_total), write(line.self, line.judged_self),
                                 cause == labels_.end() ? "" : fmt::format(R"(,"cause":{})", cause->second)));
    }
    return fmt::format("[{}]", fmt::join(rows, ","));
  }

  const Diff& diff_;
  std::deque<Summary> runs_;  ///< With library code.
  Nanos duration_ = 0;        ///< Of the longest run.
  Id steps_ = UINT32_MAX;
  PageData data_{false};
  std::map<std::string, size_t> labels_;
  std::vector<std::string> threads_;
  std::map<std::string, size_t> thread_numbers_;
  std::map<std::string, std::set<size_t>> thread_runs_;
  std::map<std::string, double> thread_shares_;
};

}  // namespace

Bytes write_diff_page(Diff& diff, const Style& /*style*/) {
  const auto name_of_side = [](const Diff::Side& side) {
    return side.sources.size() == 1 ? std::string(base_name(side.sources[0])) : plural(side.sources.size(), "run");
  };
  return html_page(name_of_side(diff.before) + " → " + name_of_side(diff.after), diff.warnings,
                   DiffPage(diff).json_fields());
}

}  // namespace pmp
