// Weights against the kernel's CPU times, and the cost of a run.

#include <doctest/doctest.h>

#include "capture/cost_meter.h"
#include "capture/ledger.h"

namespace pmp {
namespace {

constexpr Nanos kTickLength = 10 * kMillisecond;

/// Of 100 ticks, as a share of their time.
double lost_share(const Burden& each_tick) {
  CostMeter meter;
  Facts facts;
  for (int tick = 0; tick < 100; ++tick) meter.add(each_tick, kTickLength);
  meter.publish(facts);
  return ratio(facts.number(fact::kLostTime), 100 * kTickLength);
}

TEST_CASE("the samples of a thread make up for those that have missed it") {
  Ledger ledger;
  Nanos weights = 0;
  for (int sample = 0; sample < 1000; ++sample) {
    ledger.charge(2 * kTickLength);
    weights += ledger.weigh(kTickLength);
  }
  CHECK(ratio(weights, 2000 * kTickLength) == doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("the target's counters overrule holds that a link has stretched or bunched") {
  Burden tick;
  SUBCASE("stretched") { tick.on_worst_thread = 5 * kMillisecond; }
  SUBCASE("bunched") { tick.on_worst_thread = kMicrosecond; }
  tick.doubtful = tick.on_worst_thread;
  tick.profiler = {400 * kMicrosecond, ProfilerTime::Work::ticks};
  tick.delays = {0, kTickLength, 0, 300 * kMicrosecond};
  CHECK(lost_share(tick) == doctest::Approx(0.03));
}

TEST_CASE("on a shared CPU, the profiler's own time is lost to the program") {
  Burden tick;
  tick.on_worst_thread = 500 * kMicrosecond;
  tick.program_cpu = 7 * kMillisecond;
  tick.profiler = {3 * kMillisecond, ProfilerTime::Work::ticks};
  tick.delays = {2500 * kMicrosecond};
  CHECK(lost_share(tick) == doctest::Approx(0.3));
}

}  // namespace
}  // namespace pmp
