#include "capture/ledger.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace pmp {

Nanos Ledger::weigh(Nanos expected) {
  constexpr Nanos kPayOffOver = 12;
  constexpr double kKeptPerSample = 0.99;
  constexpr double kSamplesAssumedRight = 4;
  const auto usual = static_cast<double>(std::max<Nanos>(expected, 1));
  const double assumed = kSamplesAssumedRight * usual;
  const double scale = std::clamp((recent_used_ + assumed) / (recent_expected_ + assumed), 0.25, 4.0);
  const Nanos wanted = static_cast<Nanos>(usual * scale) + debt_ / kPayOffOver;
  const Nanos weight = std::max<Nanos>(std::clamp(wanted, expected / 20, expected * 4), kMicrosecond);
  const Nanos used = std::exchange(since_sample_, 0);
  debt_ += used - weight;
  recent_used_ = recent_used_ * kKeptPerSample + static_cast<double>(used);
  recent_expected_ = recent_expected_ * kKeptPerSample + usual;
  return weight;
}

Ledger& SharedLedgers::for_bursts_of(Nanos length) {
  // In steps of a factor of four.
  return by_length_[static_cast<int>(std::bit_width(static_cast<uint64_t>(length))) / 2];
}

}  // namespace pmp
