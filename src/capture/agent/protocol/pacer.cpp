#include "capture/agent/protocol/pacer.h"

#include <algorithm>

namespace pmp::agent {

bool Pacer::is_behind(const Progress& progress) const {
  // Of a serial line, that is known before the time has passed.
  if (static_cast<Nanos>(progress.produced - progress.acknowledged) * byte_time_ > latency_) return true;
  return std::any_of(past_.begin(), past_.end(), [&](const Progress& then) {
    return progress.time - then.time > latency_ && then.produced > progress.acknowledged;
  });
}

Nanos Pacer::update(const Progress& progress) {
  constexpr Nanos kLongestSlot = kSecond;
  // A backlog is worked off over this time.
  const Nanos horizon = std::max(2 * kSecond, 3 * latency_);
  while (past_.size() > 1 && progress.time - past_[1].time > horizon) past_.pop_front();
  past_.push_back(progress);
  const Progress& first = past_.front();
  const Nanos elapsed = progress.time - first.time;
  const uint64_t ticks = progress.ticks - first.ticks;
  if ((slot_ == 0 && !is_behind(progress)) || ticks == 0) return slot_;

  // While there is a backlog, what has been acknowledged is what the link can carry.
  double bytes_per_ns = ratio(progress.acknowledged - first.acknowledged, elapsed);
  if (byte_time_ > 0 && elapsed < horizon) bytes_per_ns = std::max(bytes_per_ns, ratio(1, 2 * byte_time_));
  if (bytes_per_ns == 0) return slot_ = kLongestSlot;
  const double excess =
      static_cast<double>(progress.produced - progress.acknowledged) / bytes_per_ns - static_cast<double>(latency_);
  // With less of a backlog than the latency explains, this is above 1, and so tries whether the link can do more.
  const double use = std::max(1 - excess / static_cast<double>(horizon), 0.125);
  const double slot = ratio(progress.produced - first.produced, ticks) / (bytes_per_ns * use);
  // The ticks come further apart than allowed, so something else sets their rate.
  const bool is_idle = !is_behind(progress) && ratio(elapsed, ticks) > 1.25 * static_cast<double>(slot_);
  return slot_ = is_idle ? 0 : static_cast<Nanos>(std::min<double>(slot, kLongestSlot));
}

}  // namespace pmp::agent
