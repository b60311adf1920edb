#include <doctest/doctest.h>

#include <cerrno>

#include "base/error.h"
#include "capture/gdbserver/stack_cache.h"
#include "capture/stack_plan.h"
#include "capture/thread_watch.h"
#include "capture/tick_clock.h"
#include "linux/syscall_harm.h"
#include "rsp/client/description.h"
#include "rsp/client/stop_reply.h"

namespace pmp {

TEST_CASE("a process is named by the file at the start of its command line") {
  using namespace std::string_view_literals;
  CHECK(has_command("/opt/my apps/gateway\0-c\0/etc/other\0"sv, "gateway"));
  CHECK(has_command("/usr/bin/gateway --port /dev/other\0\0"sv, "gateway"));
  CHECK_FALSE(has_command("/bin/sh\0gateway\0"sv, "gateway"));
}

TEST_CASE("stop replies") {
  const auto stop = StopReply::parse("T0b0d:f0ff7fbe;thread:p1a.1b;core:0;").value();
  CHECK((stop.signal == 11 && stop.thread.pid == 26 && stop.thread.tid == 27));
  CHECK(stop.register_value(arch_armhf(), 13) == 0xbe7ffff0);
  CHECK(describe_wait_status(StopReply::parse("Xa;process:1a")->wait_status) == "was killed by SIGBUS");
  CHECK(describe_wait_status(StopReply::parse("W3")->wait_status) == "exited with status 3");
  CHECK_FALSE(StopReply::parse("OK"));
}

TEST_CASE("a description that includes itself is refused") {
  CHECK_THROWS_AS(
      Description::load([](const std::string&) { return "<target><xi:include href='target.xml'/></target>"; }), Error);
}

TEST_CASE("/proc text") {
  const auto stat = TaskStat::parse(
                        "7 (a) R (b) S 1 7 7 0 -1 0 5 0 2 0 30 4 0 0 -11 0 3 0 99 4096 1 9 1 1 8192 0 0 0 0 0 0 0 0 0 "
                        "17 1 10 1 0 0 0 0 0 0 0 "
                        "0 0 0 11\n")
                        .value();
  CHECK((stat.name == "a) R (b" && stat.state == 'S' && stat.threads == 3 && stat.start_stack == 8192));
  CHECK((stat.cpu == 1 && stat.real_time_priority == 10 && stat.wait_status == 11 &&
         stat.cpu_time == 340 * kMillisecond));
  CHECK_FALSE(stat.kernel_thread);
  CHECK(TaskStat::parse(
            "2 (kthreadd) S 0 0 0 0 -1 2129984 0 0 0 0 0 0 0 0 20 0 1 0 5 0 0 9 0 0 0 0 0 0 0 0 0 1 0 0 0 1 0 0")
            ->kernel_thread);
  CHECK_FALSE(SchedStat::parse("0 0 0\n"));
  CHECK_FALSE(Sleep::parse("running\n"));
  CHECK(Sleep::parse("-1 0x7ff0 0x400\n")->pc == 0x400);

  const MemoryMap map =
      MemoryMap::parse("1000-2000 r--p 0 8:1 5   /a b (deleted)\nnonsense\n2000-3000 r-xp 1000 8:1 5 /a b (deleted)\n");
  const Mapping& code = *map.find(0x2fff);
  CHECK((code.path == "/a b" && code.deleted && code.has_code_file() && map.head_of(code).start == 0x1000));
  CHECK(map.find(0x3000) == nullptr);
}

TEST_CASE("on ARM, only an EINTR that no signal explains is rewound") {
  const RegisterLayout layout(arch_armhf(), arch_armhf().ptrace_registers);
  Bytes block(72, '\0');
  layout.write(block, 0, static_cast<uint64_t>(-EINTR));
  layout.write(block, 7, 252);
  layout.write(block, RegisterLayout::kPc, 0x1002);
  layout.write(block, RegisterLayout::kStatus, 0x30);
  StoppedCall call(layout, block);
  const char* epoll = "252 0x5 0x0 0x0 0x0 0x0 0x0 0x7000 0x1002";
  REQUIRE(call.interrupted());
  CHECK_FALSE(call.reissue(epoll, "SigPnd:\t0\nShdPnd:\t4000\nSigBlk:\t0\n"));
  CHECK_FALSE(call.reissue("119 0x5 0x0 0x0 0x0 0x0 0x0 0x7000 0x1002", "SigPnd:\t0\n"));
  CHECK(call.reissue(epoll, "SigPnd:\t0\n"));
  CHECK((layout.read(block, 0) == 5 && layout.read(block, RegisterLayout::kPc) == 0x1000));
}

TEST_CASE("the copy shrinks to what walks have needed, and takes in an interrupted stack") {
  StackPlan plan{std::make_shared<MemoryMap>(MemoryMap::parse("10000-20000 rw-p 0 0:0 0\n80000-90000 rw-p 0 0:0 0\n"))};
  CHECK(plan.ranges(0x88000) == std::vector<Range>{{0x88000, 0x90000}});
  StackHints hints;
  hints.learn(1, {{0x88000, 0x89000}}, StackHints::Result::whole);
  plan.hint = hints.of(1);
  CHECK(plan.ranges(0x87000) == std::vector<Range>{{0x87000, 0x89040}});
  CHECK(plan.ranges(0x1f000) == std::vector<Range>{{0x1f000, 0x20000}, {0x86000, 0x89040}});
}

TEST_CASE("ticks keep the rate, are spread evenly over their slots, and never catch up") {
  TickClock clock(100, std::nullopt, 1);
  int early = 0;
  for (Nanos slot = 0; slot < 1000; ++slot) {
    const Tick tick = clock.next(0);
    REQUIRE(tick.time / (10 * kMillisecond) == slot);
    early += tick.time % (10 * kMillisecond) < kMillisecond ? 1 : 0;
  }
  CHECK(early == doctest::Approx(100).epsilon(0.3));
  const Tick late = clock.next(20 * kSecond);
  CHECK(clock.next(late.time).time >= 20 * kSecond + 10 * kMillisecond);
}

TEST_CASE("at a high rate, a short stall costs no tick") {
  TickClock clock(10'000, std::nullopt, 1);
  Nanos time = 0;
  int ticks = 0;
  for (; time < kSecond; ++ticks) time = clock.next(time).time + (ticks % 100 == 50 ? 1000 : 30) * kMicrosecond;
  CHECK(ticks >= 10'000);
}

TEST_CASE("the next tick is foreseen, but not while the budget sets the rate") {
  TickClock clock(100, 0.1, 1);
  for (int i = 0; i < 100; ++i) {
    const Nanos foreseen = clock.foreseen();
    REQUIRE(clock.next(0).time == foreseen);
  }
  clock.report_cost(10 * kMillisecond, 0);
  clock.next(0);
  CHECK(clock.foreseen() == kNever);
}

TEST_CASE("the budget slows ticks down in an expensive stretch without changing its share") {
  TickClock clock(1000, 0.1, 1);
  Nanos time = 0;
  std::array<Nanos, 2> weights{};
  Nanos held = 0;
  while (time < 100 * kSecond) {
    const Tick tick = clock.next(time);
    time = tick.time;
    const bool expensive = time / kSecond % 2 == 1;
    weights[expensive ? 1 : 0] += tick.span;
    clock.report_cost(expensive ? kMillisecond : kMicrosecond, 0);
    held += expensive ? kMillisecond : kMicrosecond;
  }
  CHECK(ratio(weights[1], weights[0] + weights[1]) == doctest::Approx(0.5).epsilon(0.01));
  CHECK(ratio(held, time) < 0.1);
}

TEST_CASE("weights add up to the CPU time that a thread had") {
  ThreadWatch watch(1, 1, false);
  Nanos total = 0;
  for (Nanos tick = 1; tick <= 1000; ++tick) {
    watch.observe({0, tick * 10 * kMillisecond}, {"t", 'R'}, SchedStat{tick * 3 * kMillisecond, 0, 1});
    total += watch.cpu_weight(10 * kMillisecond);
  }
  CHECK(to_seconds(total) == doctest::Approx(3).epsilon(0.03));
}

TEST_CASE("a sleeper that only stops wake is told from one that has work") {
  const auto is_only_woken = [](uint64_t runs_in_ten_ticks, bool stops) {
    ThreadWatch watch(1, 1, false);
    for (uint64_t tick = 0; tick < 50; ++tick) {
      if (stops) watch.note_stop_of_all();
      watch.observe({tick, static_cast<Nanos>(tick) * kMillisecond}, {"t", 'S'},
                    SchedStat{0, 0, 1 + tick * runs_in_ten_ticks / 10});
    }
    return watch.is_mostly_woken_by_stops();
  };
  CHECK(is_only_woken(20, true));
  CHECK(is_only_woken(23, true));
  CHECK_FALSE(is_only_woken(30, true));
  CHECK_FALSE(is_only_woken(0, false));
}

TEST_CASE("weights add up also for threads that run just seldom enough to share a ledger") {
  // Threads that take turns of equal length on one CPU. Between their turns they sleep, or wait for that CPU.
  for (const auto& [threads, state] : {std::pair(10, 'S'), std::pair(100, 'R')}) {
    constexpr Nanos kTurn = 4 * kMillisecond;
    const auto ledgers = std::make_shared<SharedLedgers>();
    std::vector<ThreadWatch> watches(static_cast<size_t>(threads), ThreadWatch(1, 2, false, ledgers));
    TickClock clock(300, 1, 1);
    Nanos total = 0;
    Tick tick;
    while ((tick = clock.next(tick.time)).time < 2 * kSecond) {
      for (Nanos lead = 0; ThreadWatch & watch : watches) {
        const Nanos own_time = std::max<Nanos>(tick.time - std::exchange(lead, lead + kTurn), -1);
        const Nanos turns = own_time / (threads * kTurn);
        const Nanos into_turn = own_time % (threads * kTurn);
        const bool runs = into_turn >= 0 && into_turn < kTurn;
        const Nanos ran = turns * kTurn + std::clamp<Nanos>(into_turn, 0, kTurn);
        watch.observe(tick, {"t", runs ? 'R' : state}, SchedStat{ran, 0, static_cast<uint64_t>(turns + 1)});
        if (runs) total += watch.cpu_weight(tick.span);
      }
    }
    CAPTURE(watches.size());
    CHECK(to_seconds(total) == doctest::Approx(2).epsilon(0.02).scale(0));
  }
}

TEST_CASE("looks that leave out schedstat lose no CPU time, and don't make the weights swing") {
  ThreadWatch watch(1, 1, false);
  Nanos used = 0;
  Nanos heaviest = 0;
  int skipped = 0;
  for (Nanos count = 1; count <= 1000; ++count) {
    const Tick tick{0, count * 10 * kMillisecond, 10 * kMillisecond};
    const bool skip = count < 1000 && watch.skips_sched();
    skipped += skip ? 1 : 0;
    used += skip ? watch.extrapolate(tick, {"t", 'R'})
                 : watch.observe(tick, {"t", 'R'}, SchedStat{count * 4 * kMillisecond, count * 6 * kMillisecond, 1});
    heaviest = std::max(heaviest, watch.cpu_weight(4 * kMillisecond));
  }
  CHECK((skipped > 800 && used == 4 * kSecond));
  CHECK(to_seconds(heaviest) == doctest::Approx(0.004).epsilon(0.01).scale(0));
}

TEST_CASE("a cached stack is read again where it has changed lately, and in the end everywhere") {
  CHECK(StackCache::checksum("123456789") == 0x0376e6e7);
  const Range range{0x1000, 0x1400};
  StackCache cache;
  CHECK(cache.pieces(range) == std::vector<Range>{range});

  MemoryCopy stack{range.start, Bytes(range.size(), 'a')};
  cache.learn(stack);
  stack.bytes[0x305] = 'b';
  cache.learn(stack);
  CHECK(cache.guess(range) == stack.bytes);
  std::vector<Range> pieces = cache.pieces({0xfe0, range.end});
  CHECK((pieces[0] == Range{0xfe0, 0x1000} && pieces[1] == Range{0x1300, 0x1308} && pieces[2].start == 0x1000));
  std::sort(pieces.begin(), pieces.end(), [](const Range& a, const Range& b) { return a.start < b.start; });
  for (size_t i = 1; i < pieces.size(); ++i) CHECK(pieces[i].start == pieces[i - 1].end);
  CHECK(pieces.back().end == range.end);
}

}  // namespace pmp
