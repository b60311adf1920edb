#include "report/model/live_profile.h"

#include <algorithm>

#include "profile/recording_reader.h"

namespace pmp {

LiveProfile::LiveProfile() {
  const auto on_sample = [this](Sample sample) {
    sample.time -= origin_;
    if (sample.time < 0) return;
    profile_.duration = std::max(profile_.duration, sample.time + 1);
    samples_.push_back(sample);
  };
  const auto on_stop = [this](const Stop& stop) {
    if (stop.time >= origin_) tally_.add(stop);
  };
  follow_ = follow_recording(profile_, {on_sample, on_stop});
  profile_.replay = [this](const Visitor& visitor) {
    if (visitor.sample) std::for_each(samples_.begin(), samples_.end(), visitor.sample);
  };
}

void LiveProfile::feed(ByteView piece) {
  constexpr size_t kFewestToJoin = 50'000;
  follow_(piece);
  tally_.check_against(profile_.facts);
  if (origin_ > 0) {
    // The kernel's counts are of the whole run.
    profile_.usage.clear();
    for (const FactKey key : {fact::kCpuTime, fact::kUserTime, fact::kSystemTime, fact::kWaitTime, fact::kLateTime})
      profile_.facts.erase(key);
  }
  profile_.duration = std::max(profile_.duration, profile_.facts.number(fact::kDuration) - origin_);
  profile_.ticks = std::max(profile_.facts.count(fact::kTicks), first_tick_) - first_tick_;
  if (samples_.size() > std::max(kFewestToJoin, 2 * joined_size_)) join_samples();
}

void LiveProfile::reset(Nanos time, uint64_t ticks) {
  origin_ = time;
  first_tick_ = ticks;
  samples_.clear();
  joined_size_ = 0;
  tally_ = {};
  profile_.duration = 0;
  profile_.ticks = 0;
}

void LiveProfile::join_samples() {
  // Several to each of a Summary's bins, so the intervals hardly change.
  constexpr Nanos kStretches = 1024;
  const Nanos stretch = profile_.duration / kStretches + 1;
  const auto key = [stretch](const Sample& sample) {
    return std::tuple(sample.time / stretch, sample.thread, sample.stack, sample.end, sample.running);
  };
  std::sort(samples_.begin(), samples_.end(), [&](const Sample& a, const Sample& b) { return key(a) < key(b); });
  std::vector<Sample> joined;
  for (const Sample& sample : samples_) {
    if (joined.empty() || key(joined.back()) != key(sample)) {
      joined.push_back(sample);
    } else {
      joined.back().count += sample.count;
      joined.back().weight += sample.weight;
    }
  }
  samples_ = std::move(joined);
  joined_size_ = samples_.size();
}

}  // namespace pmp
