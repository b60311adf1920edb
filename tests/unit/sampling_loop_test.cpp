#include <doctest/doctest.h>

#include <algorithm>

#include "base/error.h"
#include "capture/sampling_loop.h"

namespace pmp {
namespace {

/// A target with one thread, on a clock that moves only while the loop waits or a stop lasts.
class SimulatedRun : public Target {
 public:
  static constexpr Nanos kStart = 1000 * kSecond;
  static constexpr Nanos kSlot = 10 * kMillisecond;

  const Arch* arch() const override { return nullptr; }
  std::shared_ptr<const CodeFile> executable() const override { return nullptr; }

  void sample(const Tick& tick) override {
    ticks.push_back(tick);
    settled = false;
    on_sample();
    Hold held;
    held.tid = 1;
    held.length = hold;
    queue.put(held);
    queue.put(Snapshot{});
    queue.add_cpu_time(tick.span);
    elapsed += hold;
  }

  void wait_until(Nanos time) override {
    elapsed = std::clamp(time - kStart, elapsed, elapsed + 50 * kMillisecond);
    if (elapsed > 1000 * kSecond) throw std::logic_error("the loop does not end");
    on_wait();
  }

  void settle() override {
    on_settle();
    settled = true;
  }
  void restart_clock() override { ++clock_restarts; }
  bool ended() const override { return exited; }
  Nanos take_gap() override { return std::exchange(gap, 0); }
  void release() override {}

  Facts run() {
    sample_until_done(*this, queue, options, control, [this] { return kStart + elapsed; });
    return queue.facts();
  }

  void lose_link_for(Nanos length) {
    elapsed += length;
    gap += length;
  }

  SamplingOptions options{.rate = 100, .duration = kSecond, .seed = 1};
  Control control;
  CaptureQueue queue{1000};
  std::function<void()> on_sample = [] {};
  std::function<void()> on_wait = [] {};
  std::function<void()> on_settle = [] {};
  Nanos hold = 10 * kMicrosecond;
  bool exited = false;

  Nanos elapsed = 0;
  Nanos gap = 0;
  std::vector<Tick> ticks;
  bool settled = true;
  int clock_restarts = 0;
};

}  // namespace

TEST_CASE_FIXTURE(SimulatedRun, "holds whose replies come after the run's end are checked against the counters too") {
  hold = 0;
  on_settle = [this] {
    queue.put(Hold{.length = 2 * kSecond, .doubtful = 2 * kSecond});
    queue.add_profiler_time({30 * kMillisecond});
  };
  const Facts facts = run();
  CHECK(facts.number(fact::kHeldByReplies) == 2 * kSecond);
  CHECK(facts.number(fact::kHeldByCounters) == 30 * kMillisecond);
}

TEST_CASE_FIXTURE(SimulatedRun, "a tick that comes late stays within the run") {
  on_wait = [this] { elapsed += ticks.size() == 98 ? 3 * kSlot : 0; };
  run();
  REQUIRE(ticks.size() == 99);
  CHECK(ticks.back().time < kSecond);
}

TEST_CASE_FIXTURE(SimulatedRun, "a stub's CPU time lowers the rate from its first reading on") {
  options.max_overhead = 0.1;
  hold = 0;
  on_sample = [this] {
    queue.put(Hold{.length = 5 * kMillisecond, .doubtful = 5 * kMillisecond});
    if (ticks.size() >= 4) queue.add_profiler_time({(ticks.size() == 4 ? 20 : 5) * kMillisecond});
  };
  run();
  CHECK(ticks.at(3).span == kSlot);
  CHECK(ticks.at(4).span >= 5 * kSlot);
}

TEST_CASE_FIXTURE(SimulatedRun, "a timed run has one tick in each slot") {
  const Facts facts = run();
  REQUIRE(ticks.size() == 100);
  for (size_t i = 0; i < ticks.size(); ++i) {
    CHECK(ticks[i].index == i);
    CHECK(ticks[i].time / kSlot == static_cast<Nanos>(i));
    CHECK(ticks[i].span == kSlot);
  }
  CHECK(ticks[0].next_at == kStart + ticks[1].time);
  CHECK(ticks.back().next_at == kNever);
  CHECK(facts.number(fact::kDuration) == kSecond);
  CHECK(facts.number(fact::kTicks) == 100);
  CHECK(settled);
}

TEST_CASE_FIXTURE(SimulatedRun, "a delay counts neither as run time nor as CPU time") {
  options.delay = 3 * kSecond;
  queue.add_cpu_time(options.delay);
  const Facts facts = run();
  CHECK(elapsed == 4 * kSecond);
  CHECK(ticks.at(0).time < kSlot);
  CHECK(facts.number(fact::kCpuTime) == kSecond);
}

TEST_CASE_FIXTURE(SimulatedRun, "each way to end a run ends it before the next tick, with no thread held") {
  std::function<void()> end;
  SUBCASE("a signal") {
    end = [this] { ++control.quits; };
  }
  SUBCASE("enough precision") {
    end = [this] { control.enough = true; };
  }
  SUBCASE("the target's exit") {
    end = [this] { exited = true; };
  }
  on_sample = [&] {
    if (ticks.size() == 5) end();
  };
  const Facts facts = run();
  CHECK(ticks.size() == 5);
  CHECK(settled);
  CHECK_FALSE(facts.has(fact::kFailure));
}

TEST_CASE_FIXTURE(SimulatedRun, "a run ends with the number of samples that was asked for") {
  options.duration = kNever;
  run();
  CHECK(ticks.size() == 1000);
}

TEST_CASE_FIXTURE(SimulatedRun, "a pause holds no thread, and is no part of the run") {
  Nanos paused_at = 0;
  on_sample = [&] {
    if (ticks.size() != 10) return;
    control.paused = true;
    paused_at = elapsed;
  };
  on_wait = [&] {
    if (!control.paused || elapsed < paused_at + 5 * kSecond) return;
    CHECK(settled);
    CHECK(ticks.size() == 10);
    control.paused = false;
  };
  const Facts facts = run();
  CHECK(ticks.size() == 100);
  CHECK(facts.number(fact::kDuration) == kSecond);
  CHECK(facts.number(fact::kPausedTime) == elapsed - kSecond);
  CHECK(clock_restarts == 2);
}

TEST_CASE_FIXTURE(SimulatedRun, "time without a link is no part of the run") {
  on_sample = [&] {
    if (ticks.size() == 10) lose_link_for(kSecond / 2);
  };
  const Facts facts = run();
  CHECK(facts.number(fact::kGapTime) == kSecond / 2);
  CHECK(facts.number(fact::kDuration) == kSecond);
  CHECK(elapsed == kSecond + kSecond / 2);
}

TEST_CASE_FIXTURE(SimulatedRun, "a link that never comes back does not keep a timed run from ending") {
  on_wait = [&] {
    if (ticks.size() >= 10) lose_link_for(kSecond / 4);
  };
  const Facts facts = run();
  CHECK(ticks.size() <= 15);
  CHECK(facts.number(fact::kGapTime) == kSecond + kSecond / 4);
}

TEST_CASE_FIXTURE(SimulatedRun, "a failure in a tick becomes a fact, and the samples before it stay") {
  on_sample = [&] {
    if (ticks.size() == 4) fail("the stub has gone");
  };
  const Facts facts = run();
  CHECK(facts.text(fact::kFailure) == "the stub has gone");
  CHECK(facts.number(fact::kTicks) == 3);
  CHECK(queue.samples() == 3);
  CHECK(settled);
}

TEST_CASE_FIXTURE(SimulatedRun, "the first stop that is longer than the limit ends the run") {
  options.max_hold = kMillisecond;
  on_sample = [&] { hold = ticks.size() < 3 ? kMillisecond : kMillisecond + 1; };
  CHECK(contains(run().text(fact::kFailure), "--max-hold"));
  CHECK(ticks.size() == 3);
}

TEST_CASE_FIXTURE(SimulatedRun, "a budget lowers the rate, and the ticks still stand for the whole run") {
  options.duration = 10 * kSecond;
  options.max_overhead = 0.1;
  hold = 5 * kMillisecond;
  const Facts facts = run();
  const double held = ratio(hold * static_cast<Nanos>(ticks.size()), options.duration);
  CHECK(held < 0.1);
  CHECK(held > 0.09);
  CHECK(to_seconds(facts.number(fact::kCpuTime)) == doctest::Approx(10).epsilon(0.01));
  CHECK(facts.count(fact::kBudgetTicks) == ticks.size() - 1);
}

TEST_CASE("one long stop costs about the ticks that the budget asks for, however early it is") {
  for (const bool has_stub_clock : {false, true}) {
    for (const size_t long_one : {1, 2, 5, 20}) {
      SimulatedRun target;
      target.options.duration = 4 * kSecond;
      target.options.max_overhead = 0.1;
      target.on_sample = [&] {
        target.hold = target.ticks.size() == long_one ? 50 * kMillisecond : 10 * kMicrosecond;
        if (has_stub_clock) target.queue.add_profiler_time({10 * kMicrosecond});
      };
      target.run();
      // That stop uses up the budget of 50 ticks.
      CHECK(target.ticks.size() > 400 - 2 * 50);
      CHECK(target.ticks.size() < 400 - 50 / 2);
    }
  }
}

TEST_CASE_FIXTURE(SimulatedRun, "a dump tries again while a thread is lost, but not for ever") {
  size_t losses = 0;
  SUBCASE("once") { losses = 1; }
  SUBCASE("always") { losses = 100; }
  on_sample = [&] {
    if (ticks.size() <= losses) queue.count(fact::kLost);
  };
  sample_once(*this, queue);
  CHECK(ticks.size() == (losses == 1 ? 2 : 4));
  CHECK(queue.facts().count(fact::kLost) == (losses == 1 ? 0 : 1));
  CHECK(settled);
}

}  // namespace pmp
