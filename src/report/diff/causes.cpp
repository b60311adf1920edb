#include "report/diff/causes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

namespace pmp {
namespace {

/// A share that is as good as none.
constexpr double kSmall = 0.002;

/// A function's time before and after, in the unit of DiffLine::judged().
struct Shift {
  double before = 0;
  double after = 0;

  double change() const { return after - before; }
  /// The logarithm of the ratio, kept finite for a function that is new or gone.
  double growth() const { return std::log((after + kSmall) / (before + kSmall)); }
};

/// By a caller and a callee at any distance: the time in which both are on the stack.
using Nesting = std::map<std::pair<size_t, size_t>, Shift>;

Nesting nesting_of(const RunComparison& comparison, const std::map<std::string, size_t>& changed) {
  Nesting nesting;
  for (const RunSet* side : {&comparison.before, &comparison.after}) {
    const bool is_before = side == &comparison.before;
    const double scale = is_before || comparison.basis == RunComparison::Basis::share
                             ? 1
                             : ratio(comparison.seconds_after(1), comparison.seconds_before(1));
    const double all = std::accumulate(side->weights.begin(), side->weights.end(), 0.0);
    for (size_t number = 0; number < side->runs.size(); ++number) {
      Summary& run = *side->runs[number];
      std::map<std::vector<size_t>, double> chains;
      for (const StackTotal& stack : run.stacks) {
        std::vector<size_t> chain;
        for (const Id label : run.view.path(stack.stack)) {
          const auto line = changed.find(run.view.labels()[label].name);
          if (line != changed.end() && std::ranges::count(chain, line->second) == 0) chain.push_back(line->second);
        }
        chains[chain] += scale * ratio(side->weights[number], all) * ratio(stack.weight, run.weight);
      }
      for (const auto& [chain, time] : chains) {
        for (size_t callee = 1; callee < chain.size(); ++callee) {
          for (size_t caller = 0; caller < callee; ++caller)
            nesting[{chain[caller], chain[callee]}].*(is_before ? &Shift::before : &Shift::after) += time;
        }
      }
    }
  }
  return nesting;
}

enum class Explainer : uint8_t { neither, caller, callee };

/// For two functions that have changed in the same direction. `both` is the callee's time under this caller.
Explainer explainer_of(const DiffLine& caller, const DiffLine& callee, const Shift& both) {
  constexpr double kMost = 0.7;
  constexpr double kMuch = 0.4;
  constexpr double kSomeUse = 0.15;
  constexpr double kHardly = 1.0 / 3;
  constexpr double kSharper = 1.5;
  const Shift above{caller.judged_total.before, caller.judged_total.after};
  const Shift below{callee.judged_total.before, callee.judged_total.after};
  const Shift elsewhere{std::max(below.before - both.before, 0.0), std::max(below.after - both.after, 0.0)};
  // A function that has not changed for its other callers is only called more, or less, by this one.
  const bool is_shared =
      std::min(elsewhere.before, elsewhere.after) > std::max(kSomeUse * std::min(below.before, below.after), kSmall) &&
      ratio(elsewhere.growth(), both.growth()) < kHardly;
  if (is_shared || (caller.label.own && !callee.label.own))
    return ratio(both.change(), below.change()) >= kMost ? Explainer::caller : Explainer::neither;
  const double part = ratio(both.change(), above.change());
  const bool explains = part >= kMost || (part >= kMuch && ratio(both.growth(), above.growth()) >= kSharper);
  return explains ? Explainer::callee : Explainer::neither;
}

/// For each line, the one that explains it directly, or itself.
std::vector<size_t> direct_explainers(const RunComparison& comparison) {
  constexpr size_t kMostChanged = 300;
  const std::vector<DiffLine>& lines = comparison.lines;
  std::map<std::string, size_t> changed;
  for (size_t i = 0; i < lines.size() && changed.size() < kMostChanged; ++i) {
    if (lines[i].judged_total.direction() != 0) changed[lines[i].label.name] = i;
  }
  std::vector<size_t> explainers(lines.size());
  std::iota(explainers.begin(), explainers.end(), 0);
  if (changed.empty()) return explainers;
  const auto leads_to = [&](size_t line, size_t end) {
    while (line != end && explainers[line] != line) line = explainers[line];
    return line == end;
  };
  const Nesting nesting = nesting_of(comparison, changed);
  // Shared functions go first, so that one is never taken for the cause of the very caller that explains it.
  for (const Explainer wanted : {Explainer::caller, Explainer::callee}) {
    for (const auto& [pair, both] : nesting) {
      const auto [caller, callee] = pair;
      if (lines[caller].judged_total.direction() != lines[callee].judged_total.direction() ||
          explainer_of(lines[caller], lines[callee], both) != wanted)
        continue;
      const auto [line, explainer] = wanted == Explainer::caller ? std::pair(callee, caller) : pair;
      if (explainers[line] == line && !leads_to(explainer, line)) explainers[line] = explainer;
    }
  }
  // What is left of a cause's callees, each too small to explain it, are parts of its change. Lines are by rank.
  for (const auto& [pair, both] : nesting) {
    const auto [caller, callee] = pair;
    const Difference& below = lines[callee].judged_total;
    const bool is_part = caller < callee && lines[caller].judged_total.direction() == below.direction() &&
                         ratio(both.change(), below.change()) > 0.5;
    if (is_part && explainers[caller] == caller && explainers[callee] == callee) explainers[callee] = caller;
  }
  return explainers;
}

}  // namespace

double rank_of(const Difference& difference) {
  constexpr double kGrowthBonus = 1.3;
  return difference.change() > 0 ? kGrowthBonus * difference.change() : -difference.change();
}

void find_causes(RunComparison& comparison) {
  std::vector<DiffLine>& lines = comparison.lines;
  const auto order = [](const DiffLine& line) {
    const bool changed = line.judged().direction() != 0;
    const double size = changed ? rank_of(line.judged()) : rank_of(line.judged_self);
    return std::tuple(line.is_cause() && line.label.own, line.is_cause(), changed, size, rank_of(line.judged_total));
  };
  std::ranges::stable_sort(lines, std::greater(), order);
  const std::vector<size_t> explainers = direct_explainers(comparison);
  for (size_t i = 0; i < lines.size(); ++i) {
    size_t cause = i;
    while (explainers[cause] != cause) cause = explainers[cause];
    if (cause != i) lines[i].explained_by = lines[cause].label.name;
  }
  std::ranges::stable_sort(lines, std::greater(), order);
}

}  // namespace pmp
