#include "capture/local/burst_start.h"

#include <doctest/doctest.h>

#include <array>

namespace pmp {

TEST_CASE("each part of a burst gets as many samples, although stops take longer to reach an idle CPU") {
  constexpr Nanos kStep = 100 * kMicrosecond;
  constexpr Nanos kBurst = 8 * kStep;
  constexpr Nanos kPeriod = 20 * kStep;
  BurstStart start;
  std::array<int, 8> samples{};
  for (Nanos poll = kStep / 200; poll < 10 * kPeriod; poll += kStep / 100) {
    const bool was_asleep = poll % kPeriod > kBurst;
    const Nanos stop = (poll + (was_asleep ? 3 : 1) * kStep) % kPeriod;
    if (stop < kBurst && start.admits(was_asleep, was_asleep ? stop : kStep))
      ++samples.at(static_cast<size_t>(stop / kStep));
  }
  for (const int count : samples) CHECK(count == 1000);
}

TEST_CASE("one late stop does not let in the late stops of sleepers") {
  BurstStart start;
  for (int sample = 0; sample < 20; ++sample) start.admits(false, 100 * kMicrosecond);
  start.admits(false, 20 * kMillisecond);
  CHECK(start.admits(true, 90 * kMicrosecond));
  CHECK_FALSE(start.admits(true, 150 * kMicrosecond));
  CHECK(start.admits(true, std::nullopt));
}

}  // namespace pmp
