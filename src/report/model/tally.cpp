#include "report/model/tally.h"

#include <algorithm>

namespace pmp {
namespace {

double lost_share(const Profile& profile, const Tally& tally, Nanos duration) {
  return ratio(profile.facts.count(fact::kLostTime), profile.duration) + ratio(tally.not_for_samples, duration);
}

}  // namespace

void Tally::add(const Stop& stop) {
  holds.add(stop.length);
  (stop.thread == Stop::kAllThreads ? all_threads : by_thread[stop.thread]).add(stop.length);
  ++by_cause[static_cast<size_t>(stop.cause)];
  if (stop.cause != StopCause::sample && stop.thread == Stop::kAllThreads)
    not_for_samples += static_cast<double>(stop.length);
  if (!longest || stop.length > longest->length) longest = stop;
}

void Tally::check_against(const Facts& facts) {
  constexpr double kMostDistortion = 2.5;
  // Replies that arrive together are no time apart.
  constexpr Nanos kImpossiblyShort = 2 * kMicrosecond;
  constexpr double kMostImpossible = 0.2;
  if (facts.count(fact::kHeldByReplies) == 0 || holds.count() == 0) return;
  scale = ratio(facts.count(fact::kHeldByCounters), facts.count(fact::kHeldByReplies));
  has_percentiles =
      scale < kMostDistortion && scale > 1 / kMostDistortion && holds.quantile(kMostImpossible) > kImpossiblyShort;
}

double Tally::total_of(const Histogram& some) const {
  const double unscaled = std::min(not_for_samples, some.total());
  return (some.total() - unscaled) * scale + unscaled;
}

Histogram Tally::of_thread(Id thread) const {
  Histogram both = all_threads;
  if (const auto own = by_thread.find(thread); own != by_thread.end()) both.add(own->second);
  return both;
}

double Tally::held_share(Nanos duration) const {
  const auto worst = std::ranges::max_element(by_thread, {}, [](const auto& each) { return each.second.total(); });
  return std::min(ratio(total_of(worst == by_thread.end() ? all_threads : of_thread(worst->first)), duration), 1.0);
}

double held_asleep_share(const Profile& profile) {
  return ratio(profile.facts.count(fact::kHeldAsleep), profile.duration);
}

double overhead_share(const Profile& profile, const Tally& tally, Nanos duration) {
  const double held_awake = std::max(tally.held_share(duration) - held_asleep_share(profile), 0.0);
  // The most affected thread does only a part of the work. Early recordings have nothing but the holds to go by.
  const double cores =
      profile.facts.has(fact::kLostTime) ? ratio(profile.facts.number(fact::kCpuTime), profile.duration) : 1;
  return std::clamp(lost_share(profile, tally, duration), held_awake / std::max(cores, 1.0), 1.0);
}

double highest_overhead_share(const Profile& profile, const Tally& tally, Nanos duration) {
  const double unexplained = ratio(profile.facts.count(fact::kUnexplainedLoss), profile.duration);
  return std::clamp(lost_share(profile, tally, duration) + unexplained, overhead_share(profile, tally, duration), 1.0);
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
  constexpr std::array<std::string_view, kStopCauses> kNames{"sample", "attach", "detach", "signal", "lost_link"};
  return kNames[static_cast<size_t>(cause)];
}

}  // namespace pmp
