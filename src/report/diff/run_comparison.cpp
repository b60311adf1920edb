#include "report/diff/run_comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace pmp {
namespace {

/// The least standard deviation between equal runs of a CPU time, as a fraction of it.
constexpr double kLeastTimeNoise = 0.05;

/// The stacks that count for a name's self, and for its total.
using StacksByName = std::map<std::string, std::array<std::vector<Id>, 2>>;

StacksByName stacks_by_name(Summary& run) {
  StacksByName found;
  for (Id i = 0; i < run.stacks.size(); ++i) {
    const std::vector<Id> path = run.view.path(run.stacks[i].stack);
    for (const Id label : path) {
      std::vector<Id>& total = found[run.view.labels()[label].name][1];
      if (total.empty() || total.back() != i) total.push_back(i);
    }
    found[run.view.labels()[path.back()].name][0].push_back(i);
  }
  return found;
}

/// The seconds in these stacks, divided by `per`.
Amount amount_of(const Summary& run, const std::vector<Id>& stacks, double per) {
  Amount amount = amount_in(weights_of(run, stacks));
  uint64_t count = 0;
  for (const Id stack : stacks) count += run.stacks[stack].count;
  // A handful of samples says little about their variance, which is at least that of independent ones.
  if (count < kFewestForShare) amount.piece = std::max(amount.piece, ratio(run.weight, run.independent));
  const double unit = run.profile.unit_weight() * per;
  return {ratio(amount.value, unit), ratio(amount.piece, unit)};
}

/// Whether a thread is so busy that its CPU time depends on what the machine gives it.
bool has_busy_thread(const Summary* run) {
  constexpr double kBusy = 0.6;
  return std::ranges::any_of(
      run->threads, [&](const auto& thread) { return thread.second.seconds >= kBusy * to_seconds(run->duration); });
}

/// A run with few bursts of a function may have only short ones, and then overrates its samples. If nothing has
/// changed, bursts are alike in all runs, so each run takes the lowest worth of a sample that any has shown.
void share_burstiness(Contest& contest, const std::vector<const Summary*>& runs) {
  constexpr double kClearlyBursty = 0.5;
  std::vector<Observation*> all;
  for (auto* side : {&contest.before, &contest.after}) {
    for (Observation& run : *side) all.push_back(&run);
  }
  double worth = 1;
  for (size_t i = 0; i < all.size(); ++i) {
    // A function that is missing from a run has no bursts there to compare.
    if (all[i]->share == 0) return;
    worth = std::min(worth, ratio(all[i]->effective_samples, runs[i]->independent));
  }
  if (worth > kClearlyBursty) return;
  for (size_t i = 0; i < all.size(); ++i) all[i]->effective_samples = worth * runs[i]->independent;
}

bool differs_by(double first, double second, double factor) {
  return std::max(first, second) >= factor * std::min(first, second);
}

}  // namespace

std::string_view name_of(RunComparison::Basis basis) {
  constexpr std::array<std::string_view, 3> kNames{"share", "time_per_second", "time_per_run"};
  return kNames[static_cast<size_t>(basis)];
}

double RunSet::seconds() const {
  double sum = 0;
  for (const Summary* run : runs) sum += run->seconds();
  return ratio(sum, runs.size());
}

double RunSet::duration() const {
  double sum = 0;
  for (const Summary* run : runs) sum += to_seconds(run->duration);
  return ratio(sum, runs.size());
}

RunComparison::RunComparison(RunSet before_runs, RunSet after_runs)
    : before(std::move(before_runs)), after(std::move(after_runs)) {
  std::map<std::string_view, std::pair<Label, std::array<bool, 2>>> found;
  for (const Summary* run : all_runs()) {
    for (const Row& row : run->rows) {
      auto& [label, has] = found[row.label.name];
      const bool own = label.own || row.label.own;
      label = row.label;
      label.own = own;
      has[0] |= row.total.count > row.self.count;
      has[1] |= row.self.count > 0;
    }
  }
  for (auto& [name, row] : found) {
    lines.push_back({std::move(row.first)});
    has_callees_and_self_.push_back(row.second);
  }
}

std::vector<const Summary*> RunComparison::all_runs() const {
  std::vector<const Summary*> all(before.runs.begin(), before.runs.end());
  all.insert(all.end(), after.runs.begin(), after.runs.end());
  return all;
}

size_t RunComparison::tests() const {
  size_t count = 0;
  for (const auto& has : has_callees_and_self_) count += static_cast<size_t>(std::ranges::count(has, true));
  return count;
}

void RunComparison::judge(double margin, double alpha, double cpu_alpha) {
  compare_shares(margin, alpha);
  compare_cpu(margin, cpu_alpha);
  basis = choose_basis();
  if (basis != Basis::share) compare_times(margin, alpha);
}

void RunComparison::compare_shares(double margin, double alpha) {
  std::vector<Contest> selves(lines.size());
  std::vector<Contest> totals(lines.size());
  bool has_intervals = true;
  for (const RunSet* side : {&before, &after}) {
    const auto list = side == &before ? &Contest::before : &Contest::after;
    for (size_t number = 0; number < side->runs.size(); ++number) {
      const Summary& run = *side->runs[number];
      has_intervals &= !run.profile.has_weights();
      std::map<std::string_view, const Row*> rows;
      for (const Row& row : run.rows) rows[row.label.name] = &row;
      for (size_t i = 0; i < lines.size(); ++i) {
        const auto row = rows.find(lines[i].label.name);
        const auto observe = [&](Estimate Row::*part) -> Observation {
          if (row == rows.end()) return {0, run.effective, side->weights[number]};
          return {(row->second->*part).share, (row->second->*part).effective, side->weights[number]};
        };
        (selves[i].*list).push_back(observe(&Row::self));
        (totals[i].*list).push_back(observe(&Row::total));
      }
    }
  }
  const std::vector<const Summary*> runs = all_runs();
  for (auto* contests : {&selves, &totals}) {
    for (Contest& contest : *contests) share_burstiness(contest, runs);
  }
  const std::vector<Difference> of_selves = compare(selves, margin, alpha);
  const std::vector<Difference> of_totals = compare(totals, margin, alpha);
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto known = [&](const Difference& found) {
      return has_intervals ? found : Difference{found.before, found.after, {-1, 1}};
    };
    DiffLine& line = lines[i];
    line.difference = line.judged_self = line.self = known(of_selves[i]);
    line.judged_total = line.total = has_callees_and_self_[i][0] ? known(of_totals[i]) : line.self;
  }
}

void RunComparison::compare_cpu(double margin, double alpha) {
  const auto has_times = [](const Summary* run) { return run->profile.is_ordered() && run->duration > 0; };
  if (!std::ranges::all_of(all_runs(), has_times)) return;
  const auto cores_of = [](const RunSet& side) {
    std::vector<Amount> amounts;
    for (const Summary* run : side.runs) {
      std::vector<Id> running;
      for (Id i = 0; i < run->stacks.size(); ++i) {
        if (run->stacks[i].running || !run->profile.is_wall()) running.push_back(i);
      }
      amounts.push_back(amount_of(*run, running, to_seconds(run->duration)));
    }
    return amounts;
  };
  cpu = compare_amounts(cores_of(before), cores_of(after), kLeastTimeNoise, margin, alpha);
  // A thread uses at most one core.
  const auto most_cores = [](const RunSet& side, double seen) {
    for (const Summary* run : side.runs) seen = std::max(seen, static_cast<double>(run->threads.size()));
    return seen;
  };
  cpu->interval = {std::max(cpu->interval.low, -most_cores(before, cpu->before)),
                   std::min(cpu->interval.high, most_cores(after, cpu->after))};
}

bool RunComparison::ran_to_end() const {
  return cpu && std::ranges::all_of(all_runs(), [](const Summary* run) {
           return run->profile.facts.has(fact::kEnding) && !run->profile.is_wall();
         });
}

RunComparison::Basis RunComparison::choose_basis() const {
  constexpr double kSomewhat = 1.2;
  constexpr double kMuch = 1.5;
  constexpr double kBeyondLoad = 3;
  constexpr double kMostlyAsleep = 0.25;
  constexpr double kMostUnexplained = 0.4;
  if (!cpu || before.runs[0]->profile.is_wall()) return Basis::share;

  // Runs to the end may differ in length because the work takes longer, or because more of it was asked for. In the
  // first case, the function whose share has moved most against the length takes as long as before.
  const double growth = ratio(after.seconds(), before.seconds());
  const Difference* bystander = nullptr;
  bool any_changed = false;
  for (const DiffLine& line : lines) {
    const Difference& shares = line.judged();
    any_changed |= shares.direction() != 0;
    if (shares.direction() != (growth > 1 ? -1 : 1)) continue;
    if (bystander == nullptr || std::abs(shares.change()) > std::abs(bystander->change())) bystander = &shares;
  }
  if (bystander != nullptr && bystander->before > 0 && bystander->after > 0 && ran_to_end() &&
      differs_by(before.duration(), after.duration(), 1.1)) {
    const double shift = std::log(bystander->after / bystander->before);
    if (std::abs(shift + std::log(growth)) < kMostUnexplained * std::abs(shift)) return Basis::time_per_run;
  }

  if (std::ranges::all_of(all_runs(), has_busy_thread)) return Basis::share;
  // A loaded machine slows all functions of a busy program alike.
  const double alike = std::min(cpu->before, cpu->after) < kMostlyAsleep ? kMuch : kBeyondLoad;
  const bool by_time = (any_changed && differs_by(cpu->before, cpu->after, kSomewhat)) ||
                       (cpu->direction() != 0 && differs_by(cpu->before, cpu->after, alike));
  return by_time ? Basis::time_per_second : Basis::share;
}

void RunComparison::compare_times(double margin, double alpha) {
  // For each line: its self and its total, before and after.
  std::vector<std::array<std::array<std::vector<Amount>, 2>, 2>> amounts(lines.size());
  for (const RunSet* side : {&before, &after}) {
    for (Summary* run : side->runs) {
      const double length = basis == Basis::time_per_run ? 1 : to_seconds(run->duration) / before.duration();
      StacksByName stacks = stacks_by_name(*run);
      for (size_t i = 0; i < lines.size(); ++i) {
        for (const size_t part : {0, 1}) {
          amounts[i][part][side == &before ? 0 : 1].push_back(
              amount_of(*run, stacks[lines[i].label.name][part], length * before.seconds()));
        }
      }
    }
  }
  const int overall = seconds_after(1) > seconds_before(1) ? 1 : -1;
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto judged = [&](size_t part, const Difference& shares) {
      Difference times = compare_amounts(amounts[i][part][0], amounts[i][part][1], kLeastTimeNoise, margin, alpha);
      // A larger share of more time has grown by at least as much as the share; and the reverse.
      if (shares.direction() == overall && overall > 0)
        times.interval.low = std::min(std::max(times.interval.low, shares.interval.low), times.change());
      if (shares.direction() == overall && overall < 0)
        times.interval.high = std::max(std::min(times.interval.high, shares.interval.high), times.change());
      times.judge(margin);
      return times;
    };
    lines[i].judged_self = judged(0, lines[i].self);
    lines[i].judged_total = judged(1, lines[i].total);
  }
}

double RunComparison::seconds_after(double share) const {
  const bool scaled = cpu && basis != Basis::time_per_run;
  return share * after.seconds() * (scaled ? before.duration() / after.duration() : 1);
}

}  // namespace pmp
