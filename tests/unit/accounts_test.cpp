// Weights against the kernel's CPU times, and the cost of a run.

#include <doctest/doctest.h>

#include "capture/capture_queue.h"
#include "capture/cost_meter.h"
#include "capture/gdbserver/stop_timing.h"
#include "capture/ledger.h"
#include "capture/thread_watch.h"
#include "made_profile.h"
#include "report/checks/codes.h"
#include "report/checks/warnings.h"
#include "report/formats/text_parts.h"
#include "report/model/accounts.h"
#include "report/model/tally.h"

namespace pmp {
namespace {

constexpr Nanos kTickLength = 10 * kMillisecond;

/// Of 100 ticks, as a share of their time.
double lost_share(const Burden& each_tick, NumberFact loss = fact::kLostTime) {
  CostMeter meter;
  Facts facts;
  for (int tick = 0; tick < 100; ++tick) meter.add(each_tick, kTickLength);
  meter.publish(facts);
  return ratio(facts.number(loss), 100 * kTickLength);
}

std::string cost_of(const Summary& summary) {
  const std::vector<Topic> topics = run_topics(summary);
  const auto cost = std::ranges::find(topics, "cost", &Topic::name);
  return cost == topics.end() ? "" : cost->text;
}

Nanos weights_if_half_are_missed(int samples) {
  Ledger ledger;
  Nanos weights = 0;
  for (int sample = 0; sample < samples; ++sample) {
    ledger.charge(2 * kTickLength);
    weights += ledger.weigh(kTickLength);
  }
  return weights;
}

TEST_CASE("the samples of a thread make up for those that have missed it") {
  const Nanos weights = weights_if_half_are_missed(1000);
  CHECK(ratio(weights, 2000 * kTickLength) == doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("a thread that half of the samples miss has no debt left after a few dozen") {
  const Nanos weights = weights_if_half_are_missed(50);
  CHECK(ratio(weights, 100 * kTickLength) > 0.97);
  CHECK(ratio(weights, 100 * kTickLength) < 1.01);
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
  CHECK(Accounts(profile, sampled, std::nullopt).is_clearly_short());
  sampled[1] = {0.3e9, 0.3e9};
  CHECK(Accounts(profile, sampled, std::nullopt).shortfalls.empty());
}

TEST_CASE("CPU time without a sample is stated also in a run of few ticks") {
  Catalog catalog;
  catalog.threads.resize(1);
  catalog.threads[0].name = "worker";
  Profile profile = made_profile(catalog, {}, 16, kSecond / 2);
  profile.usage = {{0, {7 * kSecond}}};
  const std::vector<Warning> warnings = warnings_for(Summary(profile, {}));
  const auto unseen = std::ranges::find(warnings, warning::kUnseenTime, &Warning::code);
  REQUIRE(unseen != warnings.end());
  CHECK(unseen->message.starts_with("No sample stands for 100.0% of the CPU time: 7.0 s of worker."));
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

TEST_CASE("a thread is held while a slow link carries the report of its stop, but not while it carries the stack") {
  // 8 µs a byte, and a round trip of 3 ms.
  StopTiming timing{{{0, 0}}, {800 * kMicrosecond, 100}, {{3800 * kMicrosecond, 110}}, {11800 * kMicrosecond, 1110}};
  CHECK(timing.hold() == 11800 * kMicrosecond);
  CHECK(timing.doubtful() == 8 * kMillisecond);
  SUBCASE("behind a fast link, a late report comes from a thread that was slow to stop") {
    timing.resumed.at = 3900 * kMicrosecond;
    CHECK(timing.hold() - timing.doubtful() == 3010 * kMicrosecond);
  }
  SUBCASE("a report that comes before the reply to the request adds nothing") {
    timing.asked = {timing.reported.at, 106};
    CHECK(timing.hold() - timing.doubtful() == 3 * kMillisecond);
  }
  SUBCASE("a stall after the resume adds no more than the report has taken") {
    timing.resumed.at = kSecond;
    CHECK(timing.hold() - timing.doubtful() == 3800 * kMicrosecond);
  }
}

TEST_CASE("on a shared CPU, the profiler's own time is lost to the program") {
  Burden tick;
  tick.on_worst_thread = 500 * kMicrosecond;
  tick.program_cpu = 7 * kMillisecond;
  tick.profiler = {3 * kMillisecond, ProfilerTime::Work::ticks};
  tick.delays = {2500 * kMicrosecond};
  CHECK(lost_share(tick) == doctest::Approx(0.3));
}

TEST_CASE("a reply that waits in the ssh server until after the resume is no hold") {
  Burden tick;
  tick.on_worst_thread = 2400 * kMicrosecond;
  tick.doubtful = 100 * kMicrosecond;
  tick.profiler = {300 * kMicrosecond, ProfilerTime::Work::ticks};
  SUBCASE("the counters of a steady thread show it") {
    tick.program_cpu = kTickLength - 300 * kMicrosecond;
    tick.delays = {100 * kMicrosecond, kTickLength, 100 * kMicrosecond, 200 * kMicrosecond};
  }
  SUBCASE("the server's own show it") { tick.profiler->relay_waited = 2300 * kMicrosecond; }
  CHECK(lost_share(tick) == doctest::Approx(0.03));
}

TEST_CASE("on one CPU, round trips add to gdbserver's time as far as no other thread fills them") {
  Burden tick;
  tick.on_worst_thread = kMillisecond;
  tick.doubtful = kMicrosecond;
  tick.profiler = {kMillisecond, ProfilerTime::Work::ticks};
  tick.delays = {4 * kMillisecond, kTickLength, 4 * kMillisecond, kMillisecond, 0, 0b1};
  tick.process = {8300 * kMicrosecond, kTickLength};
  CHECK(lost_share(tick) == doctest::Approx(0.17));
  tick.process.used = 5 * kMillisecond;  // Another program shares the CPU.
  CHECK(lost_share(tick) == doctest::Approx(0.2).epsilon(0.001));
}

TEST_CASE("on one CPU, the work that other threads do during a hold is not lost, but the budget goes by the hold") {
  Burden tick{.on_worst_thread = kMillisecond, .doubtful = kMicrosecond};
  tick.profiler = {50 * kMicrosecond, ProfilerTime::Work::ticks};
  tick.delays = {2500 * kMicrosecond, kTickLength, 2500 * kMicrosecond, kMillisecond, 0, 0b1};
  tick.process = {9250 * kMicrosecond, kTickLength};
  CHECK(lost_share(tick) == doctest::Approx(0.075));
  CHECK(CostMeter().add(tick, kTickLength) == kMillisecond);
}

TEST_CASE("on several CPUs, only the waits beyond the usual ones are the profiler's doing") {
  Burden tick;
  tick.profiler = {kMillisecond, ProfilerTime::Work::ticks};
  tick.program_cpu = 12 * kMillisecond;
  tick.delays = {kMillisecond, kTickLength, kMillisecond, 0, 500 * kMicrosecond, 0b11};
  CHECK(lost_share(tick) == doctest::Approx(0.5 / 12.5));
  tick.delays.steady_usually_waited = 2 * kMillisecond;
  CHECK(lost_share(tick) == 0);
  tick.program_cpu = 19 * kMillisecond;  // No CPU was left for the profiler.
  CHECK(lost_share(tick) == doctest::Approx(1.0 / 20));
}

TEST_CASE("on several CPUs, holds cost the work of busy threads, but not that of workers which mostly sleep") {
  Burden tick{.on_worst_thread = 300 * kMicrosecond, .program_cpu = 15 * kMillisecond};
  tick.delays = {0, kTickLength, 0, 0, 0, 0b11, kTickLength};
  CHECK(lost_share(tick) == doctest::Approx(0.02));
  tick.delays.busy_cpu = tick.program_cpu;
  CHECK(lost_share(tick) == doctest::Approx(0.03));
}

TEST_CASE("on several CPUs, a hold is also the cause of waits for workers that have moved to the held thread's CPU") {
  Burden tick{.on_worst_thread = 200 * kMicrosecond, .program_cpu = 12 * kMillisecond};
  tick.profiler = {100 * kMicrosecond, ProfilerTime::Work::ticks};
  tick.delays = {600 * kMicrosecond, kTickLength, 600 * kMicrosecond, 200 * kMicrosecond, 0, 0b11};
  CHECK(lost_share(tick) == doctest::Approx(0.8 / 12.8));
  tick.program_cpu = 9200 * kMicrosecond;  // With no workers, most of those waits are for another program.
  CHECK(lost_share(tick) == doctest::Approx(0.035));
}

TEST_CASE("on a busy machine, workers count as such although the whole program gets less than one CPU") {
  // The steady thread runs for 6 ms of a tick, and the workers for 3.
  Burden tick{.on_worst_thread = 200 * kMicrosecond, .program_cpu = 9 * kMillisecond};
  tick.delays = {3800 * kMicrosecond, kTickLength, 3800 * kMicrosecond, 200 * kMicrosecond, 3300 * kMicrosecond, 0b11};
  CHECK(lost_share(tick) == doctest::Approx(0.07));
  CHECK(lost_share(tick, fact::kUnexplainedLoss) == 0);
}

TEST_CASE("waits beyond those that the profiler is likely to cause are kept as an unexplained loss") {
  Burden tick{.program_cpu = 8 * kMillisecond};
  tick.profiler = {200 * kMicrosecond, ProfilerTime::Work::ticks};
  tick.delays = {2 * kMillisecond, kTickLength, 2 * kMillisecond, 0, kMillisecond, 0b11};
  CHECK(lost_share(tick) == doctest::Approx(0.03));
  CHECK(lost_share(tick, fact::kUnexplainedLoss) == doctest::Approx(0.07));
}

TEST_CASE("on several CPUs, the shortest stop of all threads can move every worker, which no lower rate would undo") {
  const auto tick_with_hold_of = [](int tid) {
    CaptureQueue queue;
    queue.put(Hold{StopCause::sample, tid, 50 * kMicrosecond});
    queue.add_profiler_time({100 * kMicrosecond});
    queue.add_delays({kMillisecond, kTickLength, kMillisecond, 50 * kMicrosecond, 0, 0b11});
    Burden tick = queue.take_burden();
    tick.program_cpu = 12 * kMillisecond;
    return tick;
  };
  const Burden of_one = tick_with_hold_of(7);
  const Burden of_all = tick_with_hold_of(Hold::kAllThreads);
  CHECK(lost_share(of_one) == doctest::Approx(0.35 / 12.35));
  CHECK(lost_share(of_all) == doctest::Approx(1.05 / 13.05));
  CHECK(CostMeter().add(of_all, kTickLength) == CostMeter().add(of_one, kTickLength));
}

TEST_CASE("on several CPUs, the work that waiting workers lose counts too, as far as the profiler can be its cause") {
  Burden tick{.program_cpu = 12 * kMillisecond};
  tick.profiler = {200 * kMicrosecond, ProfilerTime::Work::ticks};
  tick.delays = {.steady_time = kTickLength, .cpus = 0b11, .lost_by_sleepers = 100 * kMicrosecond};
  CHECK(lost_share(tick) == doctest::Approx(0.1 / 12.1));
  tick.delays.lost_by_sleepers = kMillisecond;
  CHECK(lost_share(tick) == doctest::Approx(0.3 / 12.3));
}

TEST_CASE("a sleeper loses its waits beyond the usual ones, as far as it runs") {
  // It runs for a quarter of the time, and waits for half of that.
  const auto loss_in_a_second = [](const SchedStat& life) {
    ThreadWatch watch(1, 1, true);
    for (const int64_t second : {0, 1, 2}) {
      watch.take_delays();
      const SchedStat sched{life.ran + second * kSecond / 4, life.waited + second * kSecond / 8, 1};
      watch.observe({0, second * kSecond, kSecond}, {}, sched);
    }
    return watch.take_delays().lost_by_sleepers;
  };
  CHECK(loss_in_a_second({kSecond, 0, 1}) == kSecond / 32);
  CHECK(loss_in_a_second({kSecond, kSecond / 2, 1}) == 0);
  CHECK(loss_in_a_second({kMillisecond, 0, 1}) == 0);  // Its usual waits are not known.
}

TEST_CASE("a reading from before pmp's own start goes before the waits that the first poll shows") {
  ThreadWatch watch(1, 1, true);
  TaskStat running;
  running.state = 'R';
  watch.note_past({kSecond, kSecond / 3, 1});
  watch.observe({}, running, SchedStat{2 * kSecond, 2 * kSecond, 1}, 0);
  watch.observe({1, kSecond, kSecond}, running, SchedStat{3 * kSecond, 2 * kSecond, 1});
  CHECK(ratio(watch.take_delays().steady_usually_waited, kSecond) == doctest::Approx(0.25));
}

TEST_CASE("a thread's CPU time counts as busy as far as the thread runs") {
  ThreadWatch watch(1, 1, true);
  for (const int64_t second : {0, 1, 2}) {
    watch.take_delays();
    watch.observe({0, second * kSecond, kSecond}, {}, SchedStat{second * kSecond / 4, 0, 1});
  }
  CHECK(watch.take_delays().busy_cpu == kSecond / 16);
}

TEST_CASE("a hold on one thread costs the program that thread's part of its work") {
  Profile profile = made_profile({}, {}, 100, kTickLength);
  profile.facts.set(fact::kCpuTime, 4 * profile.duration);
  Tally tally;
  tally.add({.length = profile.duration / 5, .thread = 0});
  const double held = tally.held_share(profile.duration);
  CHECK(overhead_share(profile, tally, profile.duration) == held);
  profile.facts.set(fact::kLostTime, kMillisecond);
  CHECK(overhead_share(profile, tally, profile.duration) == doctest::Approx(held / 4));
}

TEST_CASE("the report gives a second cost where much of the loss is unexplained") {
  Profile profile = made_profile({}, {}, 100, kTickLength);
  profile.facts.set(fact::kLostTime, profile.duration * 3 / 100);
  profile.facts.set(fact::kUnexplainedLoss, profile.duration / 200);
  CHECK(cost_of(Summary(profile, {})) == "the program lost about 3.0% of its time in all");
  profile.facts.set(fact::kUnexplainedLoss, profile.duration / 20);
  CHECK(cost_of(Summary(profile, {})) ==
        "the program lost 3.0% of its time, or 8.0% if its longer waits for a CPU are pmp's doing too");
}

TEST_CASE("the report says why the program has lost less than a thread was held for") {
  Profile profile = made_profile({}, {}, 100, kTickLength);
  profile.facts.set(fact::kLostTime, kMillisecond);
  std::string reason;
  SUBCASE("asleep") {
    profile.facts.set(fact::kHeldAsleep, profile.duration * 3 / 20);
    reason = "many stops found it asleep";
  }
  SUBCASE("one of four threads") {
    profile.facts.set(fact::kCpuTime, 4 * profile.duration);
    reason = "its other threads kept up their work";
  }
  Summary summary(profile, {});
  summary.tally.add({.length = profile.duration / 5, .thread = 0});
  CHECK(cost_of(summary) == "the program lost about 5.0% of its time, as " + reason);
}

TEST_CASE("threads that wait for gdbserver as they start and end cost what a busy program's pace shows") {
  Burden tick;
  tick.profiler = {2 * kMillisecond, ProfilerTime::Work::tracing};
  tick.process = {4 * kMillisecond, kTickLength, 3 * kMillisecond, 9 * kMillisecond};
  CHECK(lost_share(tick) == doctest::Approx(2.0 / 3));
  SUBCASE("but at least gdbserver's own time") { tick.process.user = 9 * kMillisecond; }
  SUBCASE("a program that mostly slept has no pace") { tick.process = {0, kTickLength, 0, kMillisecond}; }
  SUBCASE("nor has one whose past is not known") { tick.process.usual_user = 0; }
  CHECK(lost_share(tick) == doctest::Approx(0.2));
  tick.profiler->used = 100 * kMicrosecond;
  CHECK(lost_share(tick) == doctest::Approx(0.01));
}

TEST_CASE("gdbserver's time for new threads counts once, also where a sleeper passes for a steady thread") {
  Burden tick{.on_worst_thread = 200 * kMicrosecond, .doubtful = 50 * kMicrosecond, .program_cpu = 8 * kMillisecond};
  tick.profiler = {2 * kMillisecond, ProfilerTime::Work::tracing};
  tick.delays = {0, kTickLength, 0, 8 * kMillisecond, 0, 1};
  CHECK(lost_share(tick, fact::kHeldByCounters) == doctest::Approx(0.22));
  CHECK(lost_share(tick) == doctest::Approx(0.215));  // gdbserver's time, and the round trip.
}

TEST_CASE("a process's age comes from the machine's uptime") {
  TaskStat stat;
  stat.start_time = 250;
  CHECK(stat.age("12.07 20.00\n") == 9570 * kMillisecond);
  for (const char* nonsense : {"", "1.00 1.00", "-5.00 0", "99999999999999999999.00"}) CHECK(stat.age(nonsense) == 0);
}

TEST_CASE("a sleeper begins the run parked, unless it has run more than once a second in its life") {
  const auto is_parked = [](uint64_t runs, std::string_view uptime) {
    ThreadWatch watch(1, 2, true);
    TaskStat asleep;
    asleep.state = 'S';
    watch.observe({}, asleep, SchedStat{kMillisecond, 0, runs});
    watch.note_age(uptime);
    return watch.parked({1, kTickLength, kTickLength});
  };
  CHECK_FALSE(is_parked(1000, "100.00 0.00"));
  CHECK(is_parked(1000, "5000.00 0.00"));
  CHECK(is_parked(3, "0.20 0.00"));
  CHECK(is_parked(1000, ""));
}

TEST_CASE("a hold that a thread sleeps through counts for the budget, but is no loss") {
  Burden tick{.on_worst_thread = kMillisecond, .doubtful = kMicrosecond, .asleep = 600 * kMicrosecond};
  tick.profiler = {100 * kMicrosecond, ProfilerTime::Work::ticks};
  CHECK(lost_share(tick) == doctest::Approx(0.04));
  CHECK(CostMeter().add(tick, kTickLength) == kMillisecond);
}

TEST_CASE("a thread's bursts before the run say what a late stop skips, and what a hold takes from its sleep") {
  ThreadWatch watch(1, 1, true);
  TaskStat asleep;
  asleep.state = 'S';
  const Tick tick{1, kSecond, kTickLength};
  watch.observe({}, asleep, SchedStat{400 * kMillisecond, 0, 100}, 0);
  watch.observe({}, asleep, SchedStat{600 * kMillisecond, 0, 150}, 500 * kMillisecond);
  watch.observe(tick, asleep, SchedStat{kSecond, 0, 550});
  CHECK(watch.share_skipped(kMillisecond, tick) == doctest::Approx(0.25));
  CHECK(watch.share_skipped(kSecond, tick) == 1);
  // It sleeps for 6 ms at a time.
  CHECK(watch.sleeps_through(3 * kMillisecond) == doctest::Approx(0.75));
  CHECK(watch.sleeps_through(12 * kMillisecond) == doctest::Approx(0.25));
  // If it was awake 2 ms before the stop, 5 ms of that are left on average.
  CHECK(watch.sleeps_through(2 * kMillisecond, 2 * kMillisecond) == 1);
  CHECK(watch.sleeps_through(5 * kMillisecond, 2 * kMillisecond) == doctest::Approx(0.85));
  CHECK(watch.sleeps_through(10 * kMillisecond, 2 * kMillisecond) == doctest::Approx(0.5));
}

TEST_CASE("a start that takes seconds does not make a sleeper look busy at the first tick") {
  const auto is_busy_after = [](Nanos start_took) {
    ThreadWatch watch(1, 1, true);
    watch.observe({}, {}, SchedStat{0, 0, 1}, 0);
    watch.observe({}, {}, SchedStat{20 * kMillisecond, 0, 100}, start_took);
    return watch.busy();
  };
  CHECK(is_busy_after(50 * kMillisecond));
  CHECK_FALSE(is_busy_after(10 * kSecond));
}

TEST_CASE("late stops put the samples of a thread in doubt, unless it never sleeps") {
  Catalog catalog;
  catalog.threads.resize(2);
  Profile profile = made_profile(catalog, {}, 300, kTickLength);
  profile.facts.set(fact::kLateTime, 400 * kMillisecond);
  const std::vector<SampledTime> sampled{{3e9, 3e9}, {1e9, 1e9}};
  CHECK(Accounts(profile, sampled, std::nullopt).misplaced_share == doctest::Approx(0.1));
  CHECK(Accounts(profile, sampled, std::vector<Id>{0}).misplaced_share == 0);
  CHECK(Accounts(profile, sampled, std::vector<Id>{1}).misplaced_share == doctest::Approx(0.4));
}

TEST_CASE("in a crowd, the budget goes by what all threads lose together") {
  Burden tick{.on_worst_thread = kMillisecond, .on_single_threads = 1200 * kMicrosecond};
  tick.delays.cpus = 0b11;
  CHECK(CostMeter().add(tick, kTickLength) == kMillisecond);
  tick.is_crowded = true;
  CHECK(CostMeter().add(tick, kTickLength) == 600 * kMicrosecond);
  CHECK(lost_share(tick) == doctest::Approx(0.06));
  // The waits that have not ended yet look like stops.
  tick.delays = {900 * kTickLength, 1000 * kTickLength, 900 * kTickLength, 98 * kTickLength, 0, 0b11};
  tick.program_cpu = 16 * kMillisecond;
  tick.profiler = {1400 * kMicrosecond, ProfilerTime::Work::mixed};
  CHECK(lost_share(tick) == doctest::Approx(1.4 / 17.4));
}

TEST_CASE("a process that is found in the middle of a run has not been held until then") {
  ThreadWatch watch(1, 1, true);
  TaskStat running;
  running.state = 'R';
  watch.observe({}, running, SchedStat{kMillisecond, 0, 1});
  watch.observe({500, 5 * kSecond, kTickLength}, running, SchedStat{2 * kMillisecond, 0, 1});
  CHECK(watch.take_delays().steady_stopped == 0);
}

}  // namespace
}  // namespace pmp
