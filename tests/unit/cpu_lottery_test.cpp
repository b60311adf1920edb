#include "capture/local/cpu_lottery.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace pmp {
namespace {

StopRequest new_thread_on(int cpu) { return {.span = kMillisecond, .cpu = cpu, .is_fleeting = true}; }

}  // namespace

TEST_CASE("short-lived threads get their true time, however they are spread over the CPUs") {
  constexpr int kTicks = 9000;
  CpuLottery lottery(1);
  std::map<int, Nanos> sampled;
  int here = 0;
  for (int tick = 0; tick < kTicks; ++tick) {
    std::vector<StopRequest> requests{new_thread_on(0), new_thread_on(1)};
    if (tick % 3 == 0) requests.push_back(new_thread_on(2));
    lottery.note(requests);
    lottery.keep_those_on(here, requests);
    if (tick > 10) REQUIRE(std::ranges::all_of(requests, [&](const StopRequest& each) { return each.cpu == here; }));
    for (const StopRequest& request : requests) sampled[request.cpu] += request.span;
    here = lottery.draw_cpu().value_or(here);
  }
  CHECK(ratio(sampled[0], kTicks * kMillisecond) == doctest::Approx(1).epsilon(0.05));
  CHECK(ratio(sampled[1], kTicks * kMillisecond) == doctest::Approx(1).epsilon(0.05));
  CHECK(ratio(sampled[2], kTicks * kMillisecond / 3) == doctest::Approx(1).epsilon(0.05));
}

TEST_CASE("a program that starts a thread now and then is sampled as any other") {
  CpuLottery lottery(1);
  for (int tick = 0; tick < 1000; ++tick) {
    std::vector<StopRequest> requests(tick % 100 == 0 ? 1 : 0, new_thread_on(1));
    lottery.note(requests);
    lottery.keep_those_on(0, requests);
    CHECK(requests.size() == (tick % 100 == 0 ? 1 : 0));
    CHECK_FALSE(lottery.draw_cpu());
  }
}

}  // namespace pmp
