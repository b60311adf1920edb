#include "capture/local/cpu_lottery.h"

#include <set>
#include <utility>

namespace pmp {

double CpuLottery::all_sightings() const {
  double all = 0;
  for (const auto& [cpu, count] : sightings_) all += count;
  return all;
}

void CpuLottery::note(const std::vector<StopRequest>& requests) {
  constexpr double kKeptPerTick = 0.99;
  for (auto& [cpu, count] : sightings_) count *= kKeptPerTick;
  std::set<int> cpus;
  for (const StopRequest& request : requests) {
    if (request.is_fleeting) cpus.insert(request.cpu);
  }
  for (const int cpu : cpus) sightings_[cpu] += 1 / static_cast<double>(cpus.size());
}

void CpuLottery::keep_those_on(int here, std::vector<StopRequest>& requests) {
  if (std::exchange(drawn_, std::nullopt) != here) return;
  drop_requests(requests, [&](const StopRequest& each) { return each.is_fleeting && each.cpu != here; });
  for (StopRequest& request : requests) {
    if (request.is_fleeting) request.span *= static_cast<Nanos>(lots_);
  }
}

std::optional<int> CpuLottery::draw_cpu() {
  // A CPU with fewer would waste ticks. The report says if much time there has no sample.
  constexpr double kLeastOfAverage = 0.1;
  constexpr double kLeastSightings = 2.5;
  if (all_sightings() <= kLeastSightings) return std::nullopt;
  const double least = kLeastOfAverage * all_sightings() / static_cast<double>(sightings_.size());
  std::vector<int> cpus;
  for (const auto& [cpu, count] : sightings_) {
    if (count >= least) cpus.push_back(cpu);
  }
  lots_ = cpus.size();
  return drawn_ = cpus[std::uniform_int_distribution<size_t>(0, lots_ - 1)(random_)];
}

}  // namespace pmp
