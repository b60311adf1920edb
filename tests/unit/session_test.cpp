// The protocol client, on a scripted stub.

#include <doctest/doctest.h>

#include <csignal>

#include "base/text.h"
#include "rsp/client/all_stop_session.h"
#include "rsp/client/non_stop_session.h"
#include "rsp/client/process_choice.h"
#include "scripted_stub.h"

namespace pmp {
namespace {

constexpr int kMain = ScriptedProcess::kPid;
constexpr int kWorker = kMain + 1;
constexpr int kGdbInterrupt = 2;
constexpr int kGdbSegv = 11;
constexpr int kGdbTerminalStop = 18;
constexpr int kGdbUser1 = 30;
using Signals = std::vector<int>;

/// A non-stop session with the script's process, for sampling or for tracing.
struct NonStopClient final : TraceStopHandler {
  explicit NonStopClient(ScriptedStub& script, SessionPurpose purpose = SessionPurpose::sampling)
      : stub(script.options),
        session(
            stub, [this](const SessionHold& hold) { holds.push_back(hold); },
            purpose == SessionPurpose::tracing && stub.enable_trace_events() ? this : nullptr) {
    choose_process(session);
  }

  void on_stop(const StopReply& stop, Nanos /*at*/) override { stops.push_back(stop); }
  bool follows_children() const override { return false; }

  /// Handles all that has happened, and all that follows from it.
  void serve() {
    for (int round = 0; round < 2; ++round) {
      stub.link().poll(now());
      stub.link().wait_for_replies();
      session.recover_lost_report();
      session.serve_job_control();
      stub.link().wait_for_replies();
    }
  }

  std::vector<SessionHold> holds;
  std::vector<StopReply> stops;
  Stub stub;
  NonStopSession session;
};

/// Runs the rest of the test once for each purpose.
SessionPurpose each_purpose() {
  SessionPurpose purpose = SessionPurpose::sampling;
  SUBCASE("sampling") {}
  SUBCASE("tracing") { purpose = SessionPurpose::tracing; }
  return purpose;
}

TEST_CASE("the scripted stub notices each forbidden request") {
  ScriptedStub script;
  Stub stub(script.options);
  stub.link().send("QNonStop:1");
  stub.link().send_byte('\x03');
  for (const char* request :
       {"vCtrlC", "qXfer:threads:read::0,1", "qsThreadInfo", "?", "m0,800", "vCont;t:p64.64", "g"})
    stub.link().send(request);
  stub.link().wait_for_replies();
  CHECK(std::exchange(script.forbidden, {}).size() == 7);
}

TEST_CASE("a session resumes what gdbserver --attach holds, and detaches from a stub that then ends") {
  ScriptedStub script(ScriptedStub::Kind::attached);
  script.process.add_thread(kWorker);
  NonStopClient client(script, each_purpose());
  CHECK(client.session.pid() == kMain);
  CHECK(script.process.runs());
  REQUIRE(client.holds.size() == 1);
  CHECK(client.holds[0].cause == StopCause::attach);

  client.session.detach();
  CHECK_FALSE(script.is_attached());
  CHECK(client.holds.back().cause == StopCause::detach);
}

TEST_CASE("the trap that reports an attach does not reach the program, but its own traps do") {
  ScriptedStub script;
  NonStopClient client(script, each_purpose());
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());

  script.report_stop(kMain, gdb_signal::kTrap, scripted_siginfo(SIGTRAP, SI_USER, kMain));
  client.serve();
  CHECK(script.process.main().delivered == Signals{gdb_signal::kTrap});
  CHECK(client.stops.empty());
}

TEST_CASE("an exec during the attach") {
  ScriptedStub script;
  script.before("qXfer:siginfo", [&] { script.process.main().siginfo = scripted_siginfo(SIGTRAP, SI_USER, kMain); });
  SUBCASE("makes a sampler attach again, as gdbserver has the old program's memory") {
    const NonStopClient client(script);
    CHECK(script.count("vAttach") == 2);
    CHECK(script.process.runs());
  }
  SUBCASE("is a new program to a tracer") {
    const NonStopClient client(script, SessionPurpose::tracing);
    REQUIRE(client.stops.size() == 1);
    CHECK(client.stops[0].kind == StopReply::Kind::exec);
    CHECK(script.process.main().stopped);
  }
  CHECK(script.process.main().delivered.empty());
}

TEST_CASE("a process that can't be had is refused with the cause") {
  ScriptedStub script;
  const auto refusal = [&]() -> std::string {
    try {
      const NonStopClient client(script);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  script.answer("vAttach", "E01");
  CHECK(contains(refusal(), "no permission"));
  script.options.choice.pid = 4242;
  CHECK(contains(refusal(), "no such process"));
  script.options.choice.pid = 0;
  CHECK(contains(refusal(), "choose one with --pid or --name"));
}

TEST_CASE("files can be read through a stub that has no process") {
  ScriptedStub script;
  script.files["/etc/motd"] = "$#}*";
  Stub stub(script.options);
  NonStopSession session(stub, {});
  CHECK(session.pid() == 0);
  CHECK(requested_process(stub) == kMain);
  CHECK(stub.files().read_now("/etc/motd") == "$#}*");
  session.detach();
  CHECK(script.count("vAttach") + script.count("D") == 0);
}

TEST_CASE("a fault goes back to a sampled program, and stays with a tracer") {
  ScriptedStub script;
  const SessionPurpose purpose = each_purpose();
  NonStopClient client(script, purpose);
  script.send_signal(kMain, kGdbSegv);
  client.serve();
  CHECK_FALSE(script.has_reports());
  if (purpose == SessionPurpose::tracing) {
    REQUIRE(client.stops.size() == 1);
    CHECK(script.process.main().stopped);
    client.session.continue_thread(client.stops[0].thread, client.stops[0].signal);
    client.serve();
  } else {
    CHECK(script.write_from("vStopped") == "vStopped vCont;C0b:p64.64");
  }
  CHECK(script.process.main().delivered == Signals{kGdbSegv});
  CHECK_FALSE(client.session.may_hold());
}

TEST_CASE("a tracer is given forks, and the program none of their traps") {
  ScriptedStub script;
  NonStopClient client(script, SessionPurpose::tracing);
  script.report_stop(kMain, gdb_signal::kTrap, "", "vfork:pc8.c8;");
  client.serve();
  REQUIRE(client.stops.size() == 1);
  CHECK(client.stops[0].child == 200);
  client.session.continue_thread(client.stops[0].thread, client.stops[0].signal);
  client.serve();

  script.report_stop(kMain, gdb_signal::kTrap, "", "vforkdone:;");
  client.serve();
  CHECK(client.stops.size() == 1);
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());
}

TEST_CASE("a breakpoint that is reported during the detach does not reach the program") {
  ScriptedStub script;
  NonStopClient client(script, SessionPurpose::tracing);
  script.exec("/bin/next");
  client.serve();
  client.session.continue_thread({kMain, kMain}, 0);
  script.before("vCont;t", [&] { script.report_stop(kMain, gdb_signal::kTrap, "", "swbreak:;"); });
  client.session.detach();
  CHECK(client.stops.size() == 1);
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());
}

TEST_CASE("after an exec, the detach waits until no SIGSTOP is pending") {
  ScriptedStub script;
  NonStopClient client(script);
  script.exec("/bin/next");
  client.serve();
  script.process.pending = 1 << (SIGSTOP - 1);
  script.before("vCont;c", [&] { script.process.pending = 0; });
  client.session.detach();
  CHECK(script.count("vCont;t") == 2);
  CHECK(script.process.runs());
}

TEST_CASE("the end of the process is acknowledged only at the detach") {
  ScriptedStub script;
  NonStopClient client(script, each_purpose());
  script.exit(3);
  client.serve();
  CHECK(client.session.wait_status() == 3 << 8);
  CHECK(script.has_reports());
  client.session.detach();
  CHECK_FALSE(script.has_reports());
  CHECK(script.count("D") == 0);
}

TEST_CASE("a report that a noisy line has lost is asked for again, and acted on once") {
  ScriptedStub script;
  script.noisy = true;
  script.process.add_thread(kWorker);
  const SessionPurpose purpose = each_purpose();
  NonStopClient client(script, purpose);
  script.damage_next_notification();
  script.send_signal(kWorker, kGdbSegv);
  client.stub.link().poll(now());
  CHECK(client.session.has_lost_report());

  client.serve();
  CHECK(client.stops.size() == (purpose == SessionPurpose::tracing ? 1 : 0));
  for (const StopReply& stop : client.stops) client.session.continue_thread(stop.thread, stop.signal);
  client.serve();
  CHECK(script.process.threads[kWorker].delivered == Signals{kGdbSegv});
  CHECK(script.process.runs());
  CHECK_FALSE(client.session.has_lost_report());
}

TEST_CASE("without acknowledgements, a damaged report ends the link") {
  ScriptedStub script;
  NonStopClient client(script, each_purpose());
  script.damage_next_notification();
  script.send_signal(kMain, kGdbSegv);
  CHECK_THROWS_AS(client.serve(), LinkError);
}

TEST_CASE("job control: SIGSTOP keeps every thread stopped until SIGCONT") {
  ScriptedStub script;
  script.process.add_thread(kWorker);
  NonStopClient client(script, each_purpose());
  script.send_signal(kMain, gdb_signal::kStop);
  client.serve();
  CHECK(client.session.job_stopped());
  CHECK(script.process.main().delivered == Signals{gdb_signal::kStop});
  CHECK(script.process.main().stopped);
  CHECK(script.process.threads[kWorker].stopped);

  // With every thread stopped, the signal shows only in /proc.
  script.process.pending = 1 << (SIGCONT - 1);
  for (const Nanos deadline = now() + 5 * kSecond; client.session.job_stopped() && now() < deadline;) client.serve();
  CHECK(script.process.runs());
}

TEST_CASE("job control: gdbserver's own SIGSTOP is not passed on") {
  ScriptedStub script;
  NonStopClient client(script, each_purpose());
  script.report_stop(kMain, gdb_signal::kStop, scripted_siginfo(SIGSTOP, SI_TKILL, 7));
  client.serve();
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());
}

TEST_CASE("job control: a signal that the program handles stops nothing") {
  ScriptedStub script;
  script.process.caught = 1 << (SIGTSTP - 1);
  NonStopClient client(script, each_purpose());
  script.send_signal(kMain, kGdbTerminalStop);
  client.serve();
  CHECK(script.process.main().delivered == Signals{kGdbTerminalStop});
  CHECK_FALSE(client.session.job_stopped());
}

TEST_CASE("job control: a job stop waits for a stop that pmp has requested") {
  ScriptedStub script;
  script.process.add_thread(kWorker, ScriptedProcess::Activity::disk_wait);
  NonStopClient client(script);
  client.session.stop_thread(kWorker, {},
                             [&](const StopReply& stop, Nanos /*at*/) { client.session.resume(stop, {}); });
  script.send_signal(kMain, gdb_signal::kStop);
  client.serve();
  CHECK(script.process.main().delivered.empty());

  SUBCASE("and then takes effect") {
    script.report_stop(kWorker, 0, "");
    client.serve();
    CHECK(script.process.main().delivered == Signals{gdb_signal::kStop});
    CHECK(script.process.threads[kWorker].stopped);
  }
  SUBCASE("and is dropped if SIGCONT comes first") {
    script.send_signal(kWorker, gdb_signal::kContinue);
    client.serve();
    CHECK(script.process.main().delivered.empty());
    CHECK(script.process.threads[kWorker].delivered == Signals{gdb_signal::kContinue});
    CHECK(script.process.runs());
  }
}

/// An all-stop session whose process is running.
struct AllStopClient {
  AllStopClient() { session.resume(StopCause::attach); }

  ScriptedStub script{ScriptedStub::Kind::all_stop};
  Stub stub{script.options};
  AllStopSession session{stub, {}};
};

TEST_CASE_FIXTURE(AllStopClient, "all-stop: the interrupt's SIGINT does not reach the program") {
  REQUIRE(session.halt());
  CHECK(session.may_hold());
  session.resume(StopCause::sample);
  CHECK(script.process.runs());
  CHECK(script.process.main().delivered.empty());
}

TEST_CASE_FIXTURE(AllStopClient, "all-stop: a signal that nobody has asked for is passed on") {
  for (const int signal : {kGdbUser1, kGdbInterrupt}) {
    script.send_signal(kMain, signal);
    stub.link().poll(now());
  }
  CHECK(script.process.main().delivered == Signals{kGdbUser1, kGdbInterrupt});
  CHECK(script.process.runs());
}

TEST_CASE_FIXTURE(AllStopClient, "all-stop: the process ends just before an interrupt") {
  script.exit(2);
  CHECK_FALSE(session.halt());
  CHECK(session.wait_status() == 2 << 8);
  CHECK_FALSE(session.may_hold());
}

TEST_CASE_FIXTURE(AllStopClient, "all-stop: a blind detach is sent only to a target that may be held") {
  session.detach_blindly();
  CHECK(script.count("D") == 0);
  REQUIRE(session.halt());
  session.detach_blindly();
  CHECK_FALSE(script.is_attached());
}

}  // namespace
}  // namespace pmp
