#include "capture/local/stop_planner.h"

#include <doctest/doctest.h>

#include "capture/local/preemptor.h"

namespace pmp {
namespace {

StopRequest thread_on(int cpu, StopRequest::Habit habit = StopRequest::Habit::steady,
                      StopRequest::Condition condition = StopRequest::Condition::runnable) {
  return {.condition = condition, .habit = habit, .cpu = cpu};
}

StopRequest competitor_on(int cpu, StopRequest::Habit habit = StopRequest::Habit::busy) {
  StopRequest request = thread_on(cpu, habit, StopRequest::Condition::on_cpu);
  request.span = kMillisecond;
  request.competes_for_cpu = true;
  request.sched = SchedStat{1, 1, 1};
  return request;
}

/// The sampling thread is on CPU 0.
struct PlannerFixture {
  using Strategy = StopJob::Strategy;

  std::vector<StopJob> plan(std::vector<StopRequest> requests) {
    const auto claim = [this](int /*cpu*/) { return has_preemptor; };
    return StopPlanner(options, claim, 1).plan(std::move(requests), situation);
  }

  CaptureOptions options;
  StopPlanner::Situation situation{.tick = {0, 0, 10 * kMillisecond, kSecond}, .spent_here = 7, .woken_by_timer = true};
  bool has_preemptor = true;
};

}  // namespace

TEST_CASE_FIXTURE(PlannerFixture, "a thread that makes no system calls is stopped from the free CPU, with no timer") {
  const StopJob job = plan({thread_on(1, StopRequest::Habit::computing)}).at(0);
  CHECK(job.strategy == Strategy::free_cpu);
  CHECK(job.cpu == 0);
  CHECK(job.delay == 0);
  CHECK(job.overhead == 0);
}

TEST_CASE_FIXTURE(PlannerFixture, "a thread that sleeps on our CPU leaves that free for the stops of others") {
  StopRequest sleeper = thread_on(0, StopRequest::Habit::busy);
  sleeper.was_asleep = true;
  const std::vector<StopJob> jobs = plan({sleeper, thread_on(1, StopRequest::Habit::computing)});
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].strategy == Strategy::free_cpu);
}

TEST_CASE_FIXTURE(PlannerFixture, "the one thread that is awake on our CPU is stopped where the tick has frozen it") {
  StopRequest sleeper = thread_on(0, StopRequest::Habit::busy);
  sleeper.was_asleep = true;
  const StopJob job = plan({sleeper, thread_on(0, StopRequest::Habit::rare_bursts)}).at(0);
  CHECK(job.strategy == Strategy::tick_timer);
  REQUIRE(job.stops.size() == 1);
  CHECK(!job.stops[0].request.was_asleep);
}

TEST_CASE_FIXTURE(PlannerFixture, "each thread that the tick may have interrupted is stopped there, to see if it was") {
  situation.alarm = 5;
  const std::vector<StopJob> jobs = plan({competitor_on(0, StopRequest::Habit::steady), competitor_on(0)});
  REQUIRE(jobs.size() == 2);
  for (const StopJob& job : jobs) {
    CHECK(job.strategy == Strategy::tick_timer);
    REQUIRE(job.stops.size() == 1);
    CHECK(job.stops[0].request.condition == StopRequest::Condition::preempted);
    CHECK(job.stops[0].request.preempted_at == 5);
    CHECK(job.stops[0].request.span == kMillisecond);
  }
}

TEST_CASE_FIXTURE(PlannerFixture, "a thread that has not run since the last tick is not the one that was interrupted") {
  StopRequest waiting = competitor_on(0);
  waiting.ran_lately = false;
  const std::vector<StopJob> jobs = plan({competitor_on(0), waiting});
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].stops.at(0).request.ran_lately);
  CHECK(plan({waiting}).empty());
}

TEST_CASE_FIXTURE(PlannerFixture, "of many that the tick may have interrupted, three are stopped and stand for all") {
  const std::vector<StopJob> jobs = plan(std::vector(12, competitor_on(0)));
  REQUIRE(jobs.size() == 3);
  for (const StopJob& job : jobs) CHECK(job.stops.at(0).request.span == 4 * kMillisecond);
}

TEST_CASE_FIXTURE(PlannerFixture,
                  "a later moment will do for threads that never sleep, and without schedstat it must") {
  StopRequest thread = competitor_on(0, StopRequest::Habit::steady);
  SUBCASE("they never sleep") {}
  SUBCASE("without schedstat") { (thread = competitor_on(0)).sched.reset(); }
  const std::vector<StopJob> jobs = plan({thread, thread});
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].strategy == Strategy::own_timer);
}

TEST_CASE_FIXTURE(PlannerFixture, "where bursts compete for another CPU, the stopper's arrival picks the thread") {
  const StopRequest steady = competitor_on(1, StopRequest::Habit::steady);
  CHECK(plan({competitor_on(1)}).at(0).goes_by_arrival);
  CHECK(plan({steady, competitor_on(1)}).at(0).goes_by_arrival);
  CHECK_FALSE(plan({steady, steady}).at(0).goes_by_arrival);
}

TEST_CASE_FIXTURE(PlannerFixture,
                  "if we have waited for a steady thread's CPU, a timer picks another moment, well after") {
  situation.is_late = true;
  const std::vector<StopJob> jobs = plan({thread_on(1), thread_on(0)});
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].strategy == Strategy::own_timer);
  CHECK(jobs[0].delay > 100 * kMicrosecond);
  CHECK(jobs[1].delay <= 50 * kMicrosecond);
  // A short burst would be over by then.
  CHECK(plan({thread_on(0, StopRequest::Habit::rare_bursts)}).at(0).strategy == Strategy::tick_timer);
}

TEST_CASE_FIXTURE(PlannerFixture, "for a thread that makes system calls, a timer on its CPU picks the moment") {
  const StopJob job = plan({thread_on(1)}).at(0);
  CHECK(job.strategy == Strategy::preemptor);
  CHECK(job.cpu == 0);
  CHECK(job.next_alarm == kSecond + Preemptor::kAlarmLead);

  SUBCASE("the preemptor is not to be had") { has_preemptor = false; }
  SUBCASE("the target has real-time threads") { situation.real_time = StopPlanner::RealTime::below_pmp; }
  const StopJob instead = plan({thread_on(1)}).at(0);
  CHECK(instead.strategy == Strategy::own_timer);
  CHECK(instead.cpu == 1);
  CHECK(instead.delay > 0);
}

TEST_CASE_FIXTURE(PlannerFixture, "the thread that the tick's timer has preempted goes first, and pays for the tick") {
  const std::vector<StopJob> jobs = plan({thread_on(1), thread_on(0)});
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].strategy == Strategy::tick_timer);
  CHECK(jobs[0].cpu == 0);
  CHECK(jobs[0].overhead == 7);
  CHECK(jobs[1].strategy == Strategy::own_timer);

  situation.woken_by_timer = false;
  CHECK(plan({thread_on(0)}).at(0).strategy == Strategy::own_timer);
}

TEST_CASE_FIXTURE(PlannerFixture, "a thread that waits for a lock is stopped after a sleeper that may hold it") {
  options.wall = true;
  const StopRequest sleeper = thread_on(1, StopRequest::Habit::busy, StopRequest::Condition::none);
  StopRequest waiter = sleeper;
  waiter.waits_for_lock = true;
  const std::vector<StopJob> jobs = plan({waiter, sleeper});
  REQUIRE(jobs.size() == 1);
  REQUIRE(jobs[0].stops.size() == 2);
  CHECK(!jobs[0].stops[0].request.waits_for_lock);
  CHECK(jobs[0].stops[1].request.waits_for_lock);
}

TEST_CASE_FIXTURE(PlannerFixture, "of threads that share a CPU, cpu mode stops the one that has it") {
  const std::vector<StopJob> jobs = plan({thread_on(1), thread_on(1)});
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].strategy == Strategy::own_timer);
  for (const auto& [request, result] : jobs[0].stops) CHECK(request.condition == StopRequest::Condition::on_cpu);
}

TEST_CASE_FIXTURE(PlannerFixture, "in wall mode each runnable thread has a job, and the sleepers share one") {
  options.wall = true;
  const StopRequest sleeper = thread_on(1, StopRequest::Habit::rare_bursts, StopRequest::Condition::none);
  const std::vector<StopJob> jobs = plan({thread_on(1), sleeper, thread_on(1), sleeper});
  REQUIRE(jobs.size() == 3);
  CHECK(jobs[0].stops[0].request.condition == StopRequest::Condition::runnable);
  CHECK(jobs[1].stops.size() == 2);
  CHECK(jobs[1].cpu == StopJob::kAnyCpu);
  CHECK(jobs[1].strategy == Strategy::at_once);
}

TEST_CASE_FIXTURE(PlannerFixture, "a stopper is not sent to the CPU of a thread that would starve it") {
  situation.real_time = StopPlanner::RealTime::above_pmp;
  const StopJob job = plan({thread_on(1, StopRequest::Habit::steady, StopRequest::Condition::on_cpu)}).at(0);
  CHECK(job.cpu == StopJob::kAnyCpu);
  CHECK(job.stops[0].request.condition == StopRequest::Condition::runnable);
}

TEST_CASE_FIXTURE(PlannerFixture, "a rare burst is stopped at once, since a delay would miss it") {
  const StopJob job = plan({thread_on(1, StopRequest::Habit::rare_bursts)}).at(0);
  CHECK(job.strategy == Strategy::at_once);
  CHECK(job.cpu == 1);
}

}  // namespace pmp
