#include "report/model/stalls.h"

#include <doctest/doctest.h>

namespace pmp {
namespace {

TEST_CASE("a thread that is slow to stop is still seen to run during another's stall") {
  constexpr Nanos kPeriod = 10 * kMillisecond;
  constexpr Nanos kAllTicks = 300;
  constexpr Nanos kStallFrom = 100;
  constexpr Nanos kStallTo = 115;
  Nanos stopped_at = 0;
  SUBCASE("its one sample is in the stall") { stopped_at = kStallFrom + 1; }
  SUBCASE("its one sample is just before") { stopped_at = kStallFrom - 1; }

  CatalogBuilder builder;
  const Id module = builder.module({"/bin/app"});
  const auto stack_of = [&](const std::string& name) {
    return builder.node(0, builder.location({module, 0, false, false, {{builder.function({name})}}}));
  };
  const Id control = builder.thread(1, 1, "control");
  const Id cleaner = builder.thread(1, 2, "cleaner");
  std::vector<Sample> samples;
  const auto add = [&](Nanos tick, Nanos ticks, Id thread, const std::string& function) {
    samples.push_back({static_cast<uint64_t>(tick), tick * kPeriod, ticks * kPeriod, 0, thread, stack_of(function)});
  };
  for (Nanos tick = 0; tick < kAllTicks; ++tick) {
    add(tick, 1, control, tick >= kStallFrom && tick < kStallTo ? "stuck" : tick % 2 == 0 ? "read" : "write");
    if (tick == stopped_at) add(tick, kStallTo - tick, cleaner, "clean_up");
  }
  const Profile profile{
      "test", builder.catalog(), {}, false, kAllTicks * kPeriod, kAllTicks, [samples](const Visitor& visitor) {
        for (const Sample& sample : samples) visitor.sample(sample);
      }};

  const std::vector<Stall> stalls = find_stalls(Summary(profile, {}));
  REQUIRE(stalls.size() == 1);
  REQUIRE(stalls[0].meanwhile.size() == 1);
  CHECK(stalls[0].meanwhile[0].doing.function.name == "clean_up");
}

}  // namespace
}  // namespace pmp
