#include "capture/local/cpu_lottery.h"

#include <iterator>
#include <utility>

namespace pmp {

void CpuDraw::keep_winners(std::vector<StopRequest>& requests) const {
  const auto takes_part = [this](const StopRequest& each) { return each.goes_by_lot && lots.contains(each.cpu); };
  drop_requests(requests, [&](const StopRequest& each) { return takes_part(each) && each.cpu != cpu; });
  for (StopRequest& request : requests) {
    if (takes_part(request)) request.span *= std::ssize(lots);
  }
}

void CpuLottery::note(const std::set<int>& cpus) {
  constexpr double kKeptPerTick = 0.99;
  for (auto& [cpu, count] : sightings_) count *= kKeptPerTick;
  for (const int cpu : cpus) sightings_[cpu] += 1;
}

std::optional<int> CpuLottery::draw_cpu(const std::function<bool(int)>& may_use) {
  constexpr double kLeastSightings = 2.5;
  // A CPU with fewer would waste ticks. Its threads are stopped from afar, as any others.
  constexpr double kLeastOfAverage = 0.1;
  double all = 0;
  for (const auto& [cpu, count] : sightings_) all += count;
  draw_ = {};
  if (all <= kLeastSightings) return std::nullopt;
  for (const auto& [cpu, count] : sightings_) {
    if (count >= kLeastOfAverage * all / static_cast<double>(sightings_.size()) && may_use(cpu)) draw_.lots.insert(cpu);
  }
  if (draw_.lots.empty()) return std::nullopt;
  const auto winner = std::uniform_int_distribution<ptrdiff_t>(0, std::ssize(draw_.lots) - 1)(random_);
  return draw_.cpu = *std::next(draw_.lots.begin(), winner);
}

CpuDraw CpuLottery::take_draw(int here) {
  CpuDraw draw = std::exchange(draw_, {});
  return draw.cpu == here ? draw : CpuDraw{here};
}

}  // namespace pmp
