#include "capture/local/cpu_lottery.h"

#include <doctest/doctest.h>

namespace pmp {
namespace {

StopRequest short_job_on(int cpu) { return {.span = kMillisecond, .cpu = cpu, .goes_by_lot = true}; }
bool any_cpu(int /*cpu*/) { return true; }

/// CPUs 0 and 1 always have a short job, and CPU 2 at every third tick. Gives the share of the run that their samples
/// stand for.
std::map<int, double> sampled_shares(const std::function<bool(int)>& may_use) {
  constexpr int kTicks = 9000;
  CpuLottery lottery(1);
  std::map<int, double> shares;
  int here = 0;
  for (int tick = 0; tick < kTicks; ++tick) {
    const std::set<int> cpus = tick % 3 == 0 ? std::set{0, 1, 2} : std::set{0, 1};
    std::vector<StopRequest> requests;
    requests.reserve(cpus.size());
    for (const int cpu : cpus) requests.push_back(short_job_on(cpu));
    lottery.take_draw(here).keep_winners(requests);
    for (const StopRequest& request : requests) {
      if (tick > 10) REQUIRE((request.cpu == here || !may_use(request.cpu)));
      shares[request.cpu] += ratio(request.span, kTicks * kMillisecond);
    }
    lottery.note(cpus);
    here = lottery.draw_cpu(may_use).value_or(here);
  }
  return shares;
}

}  // namespace

TEST_CASE("short jobs get their true time, however they are spread over the CPUs, and whichever of those pmp may use") {
  for (const int forbidden : {-1, 1, 2}) {
    const auto shares = sampled_shares([forbidden](int cpu) { return cpu != forbidden; });
    CHECK(shares.at(0) == doctest::Approx(1).epsilon(0.03));
    CHECK(shares.at(1) == doctest::Approx(1).epsilon(0.03));
    CHECK(3 * shares.at(2) == doctest::Approx(1).epsilon(0.03));
  }
}

TEST_CASE("a program that has a short job now and then is sampled as any other") {
  CpuLottery lottery(1);
  for (int tick = 0; tick < 1000; ++tick) {
    lottery.note(tick % 100 == 0 ? std::set{1} : std::set<int>());
    CHECK_FALSE(lottery.draw_cpu(any_cpu));
    std::vector requests{short_job_on(1)};
    lottery.take_draw(0).keep_winners(requests);
    REQUIRE(requests.size() == 1);
    CHECK(requests[0].span == kMillisecond);
  }
}

TEST_CASE("a draw counts for one tick, and only on the CPU that was drawn") {
  CpuLottery lottery(1);
  for (int tick = 0; tick < 10; ++tick) lottery.note({0, 1});
  const int first = lottery.draw_cpu(any_cpu).value_or(-1);
  CHECK(lottery.take_draw(first).lots == std::set{0, 1});
  CHECK(lottery.take_draw(first).lots.empty());
  CHECK(lottery.take_draw(1 - lottery.draw_cpu(any_cpu).value_or(-1)).lots.empty());
}

}  // namespace pmp
