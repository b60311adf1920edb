#include "capture/local/nursery.h"

#include <set>

namespace pmp {

double Nursery::all_sightings() const {
  double all = 0;
  for (const auto& [cpu, count] : sightings_) all += count;
  return all;
}

bool Nursery::is_in_use() const {
  constexpr double kLeastSightings = 2.5;
  return all_sightings() > kLeastSightings;
}

void Nursery::note(const std::vector<StopRequest>& requests) {
  constexpr double kKeptPerTick = 0.99;
  for (auto& [cpu, count] : sightings_) count *= kKeptPerTick;
  std::set<int> cpus;
  for (const StopRequest& request : requests) {
    if (request.is_new && !request.was_asleep) cpus.insert(request.cpu);
  }
  for (const int cpu : cpus) sightings_[cpu] += 1 / static_cast<double>(cpus.size());
}

void Nursery::keep_those_on(int here, std::vector<StopRequest>& requests) const {
  if (!is_in_use()) return;
  const auto is_young = [](const StopRequest& each) {
    return each.is_new && each.sched.value_or(SchedStat()).ran < kMillisecond;
  };
  // On another CPU, the stop would find such a thread only late in its life, if at all.
  std::erase_if(requests, [&](const StopRequest& each) {
    const bool drop = is_young(each) && each.cpu != here;
    if (drop && each.thread) each.thread->stop_pending = false;
    return drop;
  });
  for (StopRequest& request : requests) {
    if (is_young(request) && drawn_ == here) request.span *= static_cast<Nanos>(lots_);
  }
}

std::optional<int> Nursery::draw_cpu() {
  // A CPU with fewer would waste ticks. The report says if much time there has no sample.
  constexpr double kLeastOfAverage = 0.1;
  if (!is_in_use()) return drawn_ = std::nullopt;
  const double least = kLeastOfAverage * all_sightings() / static_cast<double>(sightings_.size());
  std::vector<int> cpus;
  for (const auto& [cpu, count] : sightings_) {
    if (count >= least) cpus.push_back(cpu);
  }
  lots_ = cpus.size();
  return drawn_ = cpus[std::uniform_int_distribution<size_t>(0, lots_ - 1)(random_)];
}

}  // namespace pmp
