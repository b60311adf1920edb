// Weights against the kernel's CPU times, and the cost of a run.

#include <doctest/doctest.h>

#include "capture/cost_meter.h"
#include "capture/ledger.h"
#include "made_profile.h"
#include "report/model/accounts.h"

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

TEST_CASE("at a low rate, a thread with no samples is missed also beside a busy one") {
  Catalog catalog;
  catalog.threads.resize(2);
  catalog.threads[0].name = "main";
  catalog.threads[1].name = "worker";
  Profile profile = made_profile(catalog, {}, 36, kSecond / 12);
  profile.usage = {{0, {3 * kSecond}}, {1, {570 * kMillisecond}}};
  // The busy thread lacks the two slots at the ends of the run.
  std::vector<SampledTime> sampled{{2.84e9, 2.84e9}, {}};
  CHECK(Accounts(profile, sampled, std::nullopt).describe_shortfalls() == "570 ms of worker");
  sampled[1] = {0.3e9, 0.3e9};
  CHECK(Accounts(profile, sampled, std::nullopt).shortfalls.empty());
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
