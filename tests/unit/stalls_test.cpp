#include "report/model/stalls.h"

#include <doctest/doctest.h>

#include "made_profile.h"

namespace pmp {
namespace {

/// A run in which the thread "control" has one stall. A test adds what the other threads did meanwhile.
class RunWithStall {
 public:
  static constexpr Nanos kPeriod = 10 * kMillisecond;
  static constexpr Nanos kAllTicks = 300;
  static constexpr Nanos kFrom = 100;
  static constexpr Nanos kTo = 115;
  static constexpr int kControl = 1;
  static constexpr int kCleaner = 2;
  static constexpr int kBus = 3;

  RunWithStall() {
    for (Nanos tick = 0; tick < kAllTicks; ++tick)
      add(kControl, tick, tick >= kFrom && tick < kTo ? "stuck" : tick % 2 == 0 ? "read" : "write");
  }

  Sample& add(int tid, Nanos tick, const std::string& function, uint32_t line = 1) {
    return samples_.emplace_back(Sample{static_cast<uint64_t>(tick), tick * kPeriod, kPeriod, 0,
                                        builder_.thread(1, tid, "thread " + std::to_string(tid)),
                                        stack_of(function, line)});
  }

  Id stack_of(const std::string& function, uint32_t line) {
    const Catalog::Frame frame{builder_.function({function}), builder_.file("app.c"), line};
    return builder_.node(0, builder_.location({builder_.module({"/bin/app"}), line, false, false, {frame}}));
  }

  Sample& control_at(Nanos tick) { return samples_[static_cast<size_t>(tick)]; }

  void wait_for(int holder, Sample& sample) {
    sample.running = false;
    sample.lock = builder_.lock({1, 0x1000, "table_lock"});
    sample.holder = holder;
  }

  /// Puts `missed` ticks that were never taken before `tick`.
  void miss_ticks(Nanos missed, Nanos tick) {
    for (Sample& sample : samples_) sample.time += sample.time >= tick * kPeriod ? missed * kPeriod : 0;
  }

  Stall stall() {
    std::ranges::stable_sort(samples_, {}, &Sample::tick);
    const Profile profile = made_profile(builder_.catalog(), samples_, kAllTicks, kPeriod);
    const std::vector<Stall> stalls = find_stalls(Summary(profile, {}));
    const auto found = std::ranges::find(stalls, "stuck", [](const Stall& each) { return each.function.name; });
    REQUIRE(found != stalls.end());
    return *found;
  }

 private:
  CatalogBuilder builder_;
  std::vector<Sample> samples_;
};

TEST_CASE_FIXTURE(RunWithStall, "a thread that is slow to stop is still seen to run during another's stall") {
  Nanos stopped_at = 0;
  SUBCASE("its one sample is in the stall") { stopped_at = kFrom + 1; }
  SUBCASE("its one sample is just before") { stopped_at = kFrom - 1; }
  add(kCleaner, stopped_at, "clean_up").weight = (kTo - stopped_at) * kPeriod;

  const Stall found = stall();
  REQUIRE(found.meanwhile.size() == 1);
  CHECK(found.meanwhile[0].doing.function.name == "clean_up");
}

TEST_CASE_FIXTURE(RunWithStall, "a stall names its holder even if pmp missed most of its ticks") {
  for (Nanos tick = kFrom; tick < kTo; ++tick) {
    wait_for(kCleaner, control_at(tick));
    add(kCleaner, tick, "clean_up");
  }
  add(kBus, kFrom + 1, "brief_work");
  miss_ticks(2 * (kTo - kFrom), kFrom + 2);

  const Stall found = stall();
  REQUIRE(found.meanwhile.size() == 1);
  CHECK(found.meanwhile[0].holds_the_lock);
  CHECK(found.meanwhile[0].doing.function.name == "clean_up");
}

TEST_CASE_FIXTURE(RunWithStall, "a stall's lines are those of most samples, and not of the first") {
  for (Nanos tick = kFrom; tick < kTo; ++tick) {
    control_at(tick).stack = stack_of("stuck", tick == kFrom ? 10 : 12);
    add(kCleaner, tick, "clean_up", tick == kFrom ? 40 : 42);
  }

  const Stall found = stall();
  CHECK(found.doing.place == "app.c:12");
  REQUIRE(found.meanwhile.size() == 1);
  CHECK(found.meanwhile[0].doing.place == "app.c:42");
}

TEST_CASE_FIXTURE(RunWithStall, "a stall's holder is shown with what it did while it had the lock") {
  // The bus has the lock for 6 ticks. Two others share it for 9.
  Nanos let_go_at = 0;
  bool waits_meanwhile = false;
  SUBCASE("it goes on to other work") { let_go_at = kFrom + 6; }
  SUBCASE("it waits for the lock and gets it again") {
    let_go_at = kFrom + 3;
    waits_meanwhile = true;
  }
  for (Nanos tick = kFrom; tick < kTo; ++tick) {
    const int holder = tick < let_go_at || tick >= let_go_at + 9 ? kBus : tick % 2 == 0 ? kCleaner : kBus + 1;
    wait_for(holder, control_at(tick));
    Sample& bus = add(kBus, tick, holder == kBus ? "transfer" : "elsewhere");
    if (holder != kBus && waits_meanwhile) wait_for(holder, bus);
  }

  const Stall found = stall();
  CHECK(found.lock == "table_lock");
  REQUIRE(found.meanwhile.size() == 1);
  CHECK(found.meanwhile[0].holds_the_lock);
  CHECK(found.meanwhile[0].doing.function.name == "transfer");
}

}  // namespace
}  // namespace pmp
