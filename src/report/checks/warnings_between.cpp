#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "report/checks/checks.h"
#include "report/checks/warnings.h"

namespace pmp {
namespace {

/// The share of the time that would have to move for two runs to agree, beyond what sampling explains.
double distance(const Summary& first, const Summary& second) {
  std::map<std::string, std::pair<double, double>> shares;
  for (const Row& row : first.rows) shares[row.label.name].first += row.self.share;
  for (const Row& row : second.rows) shares[row.label.name].second += row.self.share;
  double sum = 0;
  for (const auto& [name, pair] : shares) {
    const double noise = smallest_difference((pair.first + pair.second) / 2, first.effective, second.effective);
    sum += std::max(std::abs(pair.first - pair.second) - noise, 0.0);
  }
  return sum / 2;
}

}  // namespace

std::vector<Warning> warnings_between(const std::vector<const Summary*>& runs, bool expect_same_workload) {
  constexpr double kLargestDistance = 0.15;
  std::vector<Warning> warnings;
  Facts range;
  for (const Summary* run : runs) {
    const Profile& first = runs[0]->profile;
    const Facts& facts = run->profile.facts;
    for (const NumberFact key : {fact::kLowestKilohertz, fact::kHighestKilohertz}) {
      if (facts.has(key)) range.widen(fact::kLowestKilohertz, fact::kHighestKilohertz, facts.number(key));
    }
    if (!expect_same_workload || !warnings.empty()) continue;
    const double apart = distance(*runs[0], *run);
    std::string evidence;
    if (facts.has(fact::kNote) && first.facts.has(fact::kNote) &&
        facts.list(fact::kNote) != first.facts.list(fact::kNote)) {
      evidence = "their notes differ";
    }
    if (apart > kLargestDistance)
      evidence = fmt::format("at least {} of the time is spent elsewhere", format_percent(apart));
    if (evidence.empty()) continue;
    warnings.push_back({warning::kMixedWorkloads,
                        fmt::format("{} and {} describe different workloads: {}. Their sum describes neither; keep "
                                    "them apart, or compare them with pmp diff.",
                                    printable(first.source), printable(run->profile.source), evidence)});
  }
  if (const std::optional<std::string> frequencies = differing_frequencies(range)) {
    warnings.push_back(
        {warning::kCpuFrequency, fmt::format("The CPU ran at {} in these runs, so their times can't be compared. "
                                             "Set the performance governor, and record again.",
                                             *frequencies)});
  }
  return warnings;
}

}  // namespace pmp
