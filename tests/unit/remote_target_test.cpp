// The samplers for gdbserver and the connection's life, on a scripted stub.

#include "capture/remote/remote_target.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "capture/gdbserver/remote_thread.h"
#include "rsp/client/stop_reply.h"
#include "scripted_stub.h"

namespace pmp {
namespace {

constexpr int kLeader = ScriptedProcess::kPid;
constexpr int kOther = kLeader + 1;
using Activity = ScriptedProcess::Activity;
using StopChoice = RemoteOptions::Method;

struct ScriptedRun {
  explicit ScriptedRun(ScriptedStub::Kind kind = ScriptedStub::Kind::multi) : script(kind) {}

  void start(StopChoice method) {
    script.options.method = method;
    target = open_remote_target(script.options, options, queue);
  }

  /// Also takes the samples with which a batch finds out where the stacks are.
  void warm_up(StopChoice method) {
    start(method);
    for (int i = 0; i < 3; ++i) tick();
  }

  /// Gives the snapshots of one tick.
  std::vector<Snapshot> tick() {
    ++ticks;
    target->sample({ticks, static_cast<Nanos>(ticks) * kMillisecond, kMillisecond});
    target->settle();
    return queue.take().snapshots;
  }

  template <typename Condition>
  void serve_until(Condition done) {
    for (const Nanos deadline = now() + 5 * kSecond; !done() && now() < deadline;) target->wait_until(now());
    REQUIRE(done());
  }

  /// Loses the link between two samples.
  void lose_link() {
    script.cut_link();
    target->wait_until(now());
    script.forget_process();
  }

  std::string refusal(StopChoice method) {
    try {
      start(method);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  std::string failure() const { return queue.facts().text(fact::kFailure); }

  ScriptedStub script;
  CaptureOptions options;
  CaptureQueue queue;
  std::unique_ptr<Target> target;
  uint64_t ticks = 0;
};

struct InterruptedRun : ScriptedRun {
  InterruptedRun() : ScriptedRun(ScriptedStub::Kind::all_stop) {}
};

/// Runs the rest of the test once for each way to sample in non-stop mode.
StopChoice each_non_stop_method() {
  StopChoice method = StopChoice::batch;
  SUBCASE("batch") {}
  SUBCASE("thread") { method = StopChoice::thread; }
  return method;
}

bool has_top_of_stack(const Snapshot& snapshot) {
  const Address sp = snapshot.registers.value[snapshot.arch->sp];
  return std::any_of(snapshot.memory.begin(), snapshot.memory.end(), [&](const MemoryCopy& copy) {
    return copy.range().contains(sp) && copy.bytes == ScriptedProcess::memory(copy.range());
  });
}

TEST_CASE_FIXTURE(ScriptedRun, "each running thread is sampled with its own stack, and left running") {
  script.process.add_thread(kOther);
  warm_up(each_non_stop_method());
  const std::vector<Snapshot> snapshots = tick();
  REQUIRE(snapshots.size() == 2);
  for (const Snapshot& snapshot : snapshots) {
    CHECK(snapshot.registers.value[snapshot.arch->sp] == script.process.threads.at(snapshot.tid).sp);
    CHECK(has_top_of_stack(snapshot));
  }
  CHECK(script.process.runs());
  target->release();
  CHECK_FALSE(script.is_attached());
  CHECK(script.open_files() == 0);
}

TEST_CASE_FIXTURE(ScriptedRun, "a batch stops, reads and resumes in one write") {
  script.process.add_thread(kOther);
  warm_up(StopChoice::batch);
  CHECK(script.write_from("QNonStop:0") ==
        "QNonStop:0 ? g qXfer:siginfo m Hgp64.65 g qXfer:siginfo m QNonStop:1 vCont;c");
}

TEST_CASE_FIXTURE(ScriptedRun, "one thread is read and resumed in one write") {
  warm_up(StopChoice::thread);
  CHECK(script.write_from("vCont;t") == "vCont;t:p64.64");
  CHECK(script.write_from("Hg") == "Hgp64.64 qXfer:siginfo g m vStopped vCont;c:p64.64");
}

TEST_CASE_FIXTURE(ScriptedRun, "a batch is chosen only where it breaks no sleep") {
  SUBCASE("nanosleep") {
    script.process.add_thread(kOther, Activity::nanosleep);
    warm_up(StopChoice::automatic);
    CHECK(queue.facts().is(fact::kStopMethod, StopMethod::batch));
  }
  SUBCASE("epoll_wait") {
    options.wall = true;
    const ScriptedProcess::Thread& sleeper = script.process.add_thread(kOther, Activity::epoll_wait);
    warm_up(StopChoice::automatic);
    CHECK(queue.facts().is(fact::kStopMethod, StopMethod::thread));
    CHECK(tick().size() == 2);
    CHECK(sleeper.stops == 0);
  }
}

TEST_CASE_FIXTURE(ScriptedRun, "a forced batch counts the calls that it interrupts") {
  const ScriptedProcess::Thread& sleeper = script.process.add_thread(kOther, Activity::epoll_wait);
  warm_up(StopChoice::batch);
  CHECK(sleeper.failed_calls == 3);
  CHECK(queue.facts().number(fact::kInterrupted) == 3);
}

TEST_CASE_FIXTURE(ScriptedRun, "a thread that falls asleep just before its stop has its call restarted") {
  ScriptedProcess::Thread& thread = script.process.add_thread(kOther, Activity::epoll_wait);
  start(StopChoice::thread);
  thread.activity = Activity::computing;
  tick();
  script.before("vCont;t:p64.65", [&] { thread.activity = Activity::epoll_wait; });
  tick();
  CHECK(thread.failed_calls == 0);
  CHECK(queue.facts().number(fact::kRestarted) == 1);
}

TEST_CASE_FIXTURE(ScriptedRun, "a stack that is deeper than a batch has guessed is counted, and deepens the guess") {
  warm_up(StopChoice::batch);
  script.process.main().sp -= 0x8000;
  CHECK_FALSE(has_top_of_stack(tick().at(0)));
  CHECK(queue.facts().number(fact::kMissedGuesses) == 1);
  CHECK(has_top_of_stack(tick().at(0)));
}

TEST_CASE_FIXTURE(ScriptedRun, "an exec during a sample gives no snapshot, and sampling goes on in the new program") {
  script.process.add_thread(kOther);
  const StopChoice method = each_non_stop_method();
  warm_up(method);
  script.before(method == StopChoice::batch ? "?" : "vCont;t", [this] { script.exec("/bin/next"); });
  CHECK(tick().empty());
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());
  tick();
  CHECK(tick().at(0).map->find(ScriptedProcess::kPc)->path == "/bin/next");
}

TEST_CASE_FIXTURE(ScriptedRun, "a thread that ends during a sample gets no other thread's stack") {
  script.process.add_thread(kOther);
  const StopChoice method = each_non_stop_method();
  warm_up(method);
  script.before(method == StopChoice::batch ? "?" : "vCont;t:p64.65", [this] { script.process.threads.erase(kOther); });
  const std::vector<Snapshot> snapshots = tick();
  REQUIRE(snapshots.size() == 1);
  CHECK(snapshots[0].tid == kLeader);
  CHECK_FALSE(queue.facts().has(fact::kUnstoppable));
  CHECK(tick().size() == 1);
}

TEST_CASE_FIXTURE(ScriptedRun, "a process that ends during a sample ends the run with its status") {
  warm_up(each_non_stop_method());
  script.before("g", [this] { script.exit(3); });
  CHECK(tick().empty());
  serve_until([this] { return target->ended(); });
  CHECK(queue.facts().number(fact::kExitStatus) == 3);
  CHECK(failure().empty());
}

TEST_CASE_FIXTURE(ScriptedRun, "a thread that can't be stopped is given up, and resumed when it does stop") {
  warm_up(StopChoice::thread);
  script.before("vCont;t", [this] { script.process.main().activity = Activity::disk_wait; });
  CHECK(tick().empty());
  CHECK(queue.facts().has(fact::kUnstoppable));
  script.report_stop(kLeader, 0, "");
  serve_until([this] { return script.process.runs(); });
}

TEST_CASE_FIXTURE(ScriptedRun, "a signal that comes during a sample reaches the program once") {
  constexpr int kSegv = 11;
  const StopChoice method = each_non_stop_method();
  warm_up(method);
  script.before(method == StopChoice::batch ? "?" : "vCont;t", [this] { script.send_signal(kLeader, kSegv); });
  tick();
  tick();
  CHECK(script.process.main().delivered == std::vector<int>{kSegv});
}

TEST_CASE_FIXTURE(ScriptedRun,
                  "a SIGSTOP that gdbserver takes for its own stop is sent again, and holds until SIGCONT") {
  warm_up(each_non_stop_method());
  script.before("qXfer:siginfo", [this] { script.process.main().siginfo = scripted_siginfo(SIGSTOP, SI_USER, 9); });
  tick();
  serve_until([this] { return !script.process.main().delivered.empty(); });
  CHECK(script.process.main().delivered == std::vector<int>{gdb_signal::kStop});
  CHECK(tick().empty());
  CHECK(script.process.main().stopped);

  script.process.pending = 1 << (SIGCONT - 1);
  serve_until([this] { return script.process.runs(); });
  CHECK(tick().size() == 1);
}

TEST_CASE_FIXTURE(ScriptedRun, "a sample survives the loss of its report on a noisy line") {
  script.noisy = true;
  warm_up(StopChoice::thread);
  script.damage_next_notification();
  CHECK(tick().size() == 1);
  target->wait_until(now());
  CHECK(script.process.runs());
}

TEST_CASE_FIXTURE(ScriptedRun, "a link that dies says whether the target may be held") {
  warm_up(each_non_stop_method());
  script.before("g", [this] { script.cut_link(); });
  tick();
  CHECK(target->ended());
  CHECK(contains(failure(), "may still be held"));
}

TEST_CASE_FIXTURE(ScriptedRun, "a link that dies between samples says that the target runs") {
  warm_up(StopChoice::batch);
  lose_link();
  CHECK(target->ended());
  CHECK(contains(failure(), "the target is running"));
}

TEST_CASE_FIXTURE(ScriptedRun, "a link that dies while the first connection is built is an error") {
  script.before("qXfer:features", [this] { script.cut_link(); });
  CHECK(contains(refusal(StopChoice::batch), "the link to script failed"));
}

TEST_CASE_FIXTURE(ScriptedRun, "a mistake that shows after the attach lets the process go") {
  script.answer("qXfer:features", "lnot XML");
  CHECK(contains(refusal(StopChoice::batch), "description of its CPU"));
  CHECK_FALSE(script.is_attached());
}

TEST_CASE_FIXTURE(ScriptedRun, "a new connection frees the thread that the lost one left stopped") {
  script.options.reconnect = true;
  warm_up(StopChoice::thread);
  script.before("vStopped", [this] { script.cut_link(); });
  target->sample({9, 9 * kMillisecond, kMillisecond});
  CHECK_FALSE(script.process.runs());
  // The first attempt fails half way.
  script.before("qXfer:features", [this] { script.cut_link(); });
  serve_until([this] { return queue.facts().has(fact::kGaps); });
  CHECK(script.process.runs());
  CHECK(target->take_gap() > 0);
  CHECK(tick().size() == 1);
  CHECK(failure().empty());
}

TEST_CASE_FIXTURE(ScriptedRun, "the run ends if its process is not there when the stub comes back") {
  script.options.reconnect = true;
  warm_up(StopChoice::batch);
  lose_link();
  SUBCASE("it has gone") { script.process.threads.clear(); }
  SUBCASE("another has its id") { ++script.process.start_time; }
  serve_until([this] { return target->ended(); });
  CHECK(tick().empty());
  CHECK(contains(failure(), "process 100 has ended"));
  CHECK(script.count("vAttach") == 1);
}

TEST_CASE_FIXTURE(InterruptedRun, "an interrupt holds the process for two writes") {
  warm_up(StopChoice::automatic);
  CHECK(has_top_of_stack(tick().at(0)));
  CHECK(script.write_from("Hg") == "Hgp64.64 g");
  CHECK(script.write_from("m") == "m vCont;c");
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());
}

TEST_CASE_FIXTURE(InterruptedRun, "no interrupt is sent to a process that does not lead its group") {
  script.process.group = 1;
  CHECK(contains(refusal(StopChoice::automatic), "does not lead its group"));
  CHECK(script.count("^C") == 0);
  CHECK(script.process.runs());
}

TEST_CASE_FIXTURE(InterruptedRun, "interrupts end as soon as the program blocks SIGINT") {
  warm_up(StopChoice::automatic);
  script.process.blocked = 1 << (SIGINT - 1);
  tick();
  CHECK(contains(failure(), "every thread blocks SIGINT"));
  CHECK(script.count("^C") == 4);
  CHECK_FALSE(script.is_attached());
}

TEST_CASE("a resumed thread is runnable while the kernel still shows where it was stopped") {
  const Sleep outside_calls{.syscall = -1, .sp = 0x7ffc1000, .pc = 0x401234};
  const Sleep in_call{.syscall = 110, .sp = 0x7ffc1000, .pc = 0x401234};
  const Sleep in_other_call{.syscall = 35, .sp = 0x7ffc0f00, .pc = 0x405678};
  RemoteThread thread(kLeader, kLeader, false);
  thread.sleep = in_call;
  TaskStat stat;
  stat.state = 'R';
  thread.watch.observe({1, kMillisecond}, stat, std::nullopt);
  CHECK(says_running("running\n"));
  CHECK_FALSE(says_running("-1 0x7ffc1000 0x401234\n"));
  CHECK(thread.is_runnable_despite(outside_calls));
  // It may have done a short job since the poll, and gone back to the same sleep.
  CHECK_FALSE(thread.is_runnable_despite(in_call));

  while (!thread.watch.steady()) thread.watch.observe({1, kMillisecond}, stat, std::nullopt);
  CHECK(thread.is_runnable_despite(in_call));
  CHECK_FALSE(thread.is_runnable_despite(in_other_call));

  stat.state = 'D';
  thread.watch.observe({1, kMillisecond}, stat, std::nullopt);
  CHECK_FALSE(thread.is_runnable_despite(outside_calls));
}

}  // namespace
}  // namespace pmp
