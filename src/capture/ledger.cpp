#include "capture/ledger.h"

#include <algorithm>
#include <bit>

namespace pmp {

Nanos Ledger::weigh(Nanos expected) {
  constexpr Nanos kPayOffOver = 12;
  const Nanos weight =
      std::max<Nanos>(std::clamp(expected + debt_ / kPayOffOver, expected / 20, expected * 4), kMicrosecond);
  unaccounted_ -= weight;
  debt_ = unaccounted_;
  return weight;
}

Ledger& SharedLedgers::for_bursts_of(Nanos length) {
  // In steps of a factor of four.
  return by_length_[static_cast<int>(std::bit_width(static_cast<uint64_t>(length))) / 2];
}

}  // namespace pmp
