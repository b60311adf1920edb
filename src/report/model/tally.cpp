#include "report/model/tally.h"

#include <algorithm>

namespace pmp {

void Tally::add(const Stop& stop) {
  holds.add(stop.length);
  (stop.thread == Stop::kAllThreads ? all_threads : by_thread[stop.thread]).add(stop.length);
  ++by_cause[static_cast<size_t>(stop.cause)];
  if (!longest || stop.length > longest->length) longest = stop;
}

Histogram Tally::of_thread(Id thread) const {
  Histogram both = all_threads;
  if (const auto own = by_thread.find(thread); own != by_thread.end()) both.add(own->second);
  return both;
}

double Tally::held_share(Nanos duration) const {
  double worst = 0;
  for (const auto& [thread, own] : by_thread) worst = std::max(worst, own.total());
  return std::min(ratio(worst + all_threads.total(), duration), 1.0);
}

std::optional<double> link_bytes_per_sample(const Profile& profile) {
  if (!profile.facts.has(fact::kLinkBytes)) return std::nullopt;
  uint64_t taken = 0;
  profile.replay({[&](const Sample& sample) { taken += sample.reused ? 0 : sample.count; }});
  return taken == 0 ? std::nullopt : std::optional(ratio(profile.facts.count(fact::kLinkBytes), taken));
}

std::optional<double> stub_cpu_share(const Profile& profile) {
  if (!profile.facts.has(fact::kStubCpuTime)) return std::nullopt;
  return ratio(profile.facts.count(fact::kStubCpuTime), profile.duration);
}

std::string_view name_of(StopCause cause) {
  constexpr std::array<std::string_view, 4> kNames{"sample", "attach", "detach", "signal"};
  return kNames[static_cast<size_t>(cause)];
}

}  // namespace pmp
