#include <doctest/doctest.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "ptrace/access.h"
#include "ptrace/call_repair.h"
#include "ptrace/launched_program.h"
#include "ptrace/memory.h"
#include "ptrace/register_block.h"
#include "ptrace/tracee.h"

namespace pmp {
namespace {

constexpr Nanos kChildDeadline = 60 * kSecond;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    reader = Fd(ends[0]);
    writer = Fd(ends[1]);
  }

  /// All that a child writes, up to its closing the pipe.
  Bytes from_child() {
    writer = Fd();
    return reader.read_rest(1000).value_or("");
  }

  Fd reader;
  Fd writer;
};

void await_sleep(int pid) {
  for (const Nanos deadline = now() + kChildDeadline; process_stat(pid).value().state != 'S'; usleep(100))
    REQUIRE(now() < deadline);
}

}  // namespace

TEST_CASE("a child has the streams that it is given, and its status is kept") {
  Pipe output;
  Child child({"sh", "-c", "echo hello; exit 7"}, {.output = output.writer.get()});
  CHECK(child.exec_error() == 0);
  CHECK(output.from_child() == "hello\n");
  REQUIRE(child.wait(kChildDeadline));
  CHECK(exit_code_of(child.wait_status().value()) == 7);
}

TEST_CASE("a child is ended with SIGTERM, and with SIGKILL only if it ignores that") {
  for (const bool ignores : {false, true}) {
    Pipe ready;
    const auto work = [&] {
      std::signal(SIGTERM, ignores ? SIG_IGN : SIG_DFL);
      ready.writer = Fd();
      pause();
    };
    Child child(work, "the test's child");
    ready.from_child();
    child.end(ignores ? kMillisecond : kChildDeadline);
    REQUIRE(child.wait(kChildDeadline));
    CHECK(WaitStatus(child.wait_status().value()).signal() == (ignores ? SIGKILL : SIGTERM));
  }
}

TEST_CASE("a child that is left running is not ended") {
  Child child({"sleep", "60"}, {});
  child.leave_running();
  child.end();
  CHECK_FALSE(child.wait(0));
  child.kill();
  CHECK(child.wait(kChildDeadline));
}

TEST_CASE("a paused child never runs its program unless it is told to") {
  Pipe output;
  Child child({"echo", "ran"}, {.output = output.writer.get(), .paused = true});
  child.leave_running();
  child.end();
  CHECK(output.from_child() == "");
  CHECK(child.wait(kChildDeadline));
}

TEST_CASE("a program that can't be run gets the same advice, traced or not") {
  const auto advice =
      "cannot run /: Permission denied; check that it is a program, and make it executable with chmod +x";
  CHECK_THROWS_WITH_AS(LaunchedProgram({"/"}, {}), advice, Error);
  LaunchedProgram traced({"/"}, {.start = LaunchedProgram::Start::when_traced});
  traced.start_traced();
  CHECK_THROWS_WITH_AS(traced.fail_to_start(Tracee(traced.pid()).wait().value()), advice, Error);
}

TEST_CASE("a traced program stops before its first instruction") {
  LaunchedProgram program({"sh", "-c", "exit 3"}, {.start = LaunchedProgram::Start::when_traced});
  program.start_traced();
  const Tracee tracee(program.pid());
  REQUIRE(tracee.wait().value().kind() == WaitStatus::Kind::exec);
  const Arch* arch = arch_for_elf(Fd::open("/bin/sh").read_at(0, 64));
  RegisterBlock registers(ptrace_layout(*arch));
  REQUIRE(registers.load(program.pid()));
  // The ABI has argc on top of a new program's stack.
  const Address sp = registers.decode().value().value[arch->sp];
  CHECK(read_memory(program.pid(), {sp, sp + 1}) == "\3");
  CHECK(MemoryFile(program.pid()).read({sp, sp + 1}) == "\3");
  CHECK_FALSE(RegisterBlock(ptrace_layout(arch->word_size == 8 ? arch_i386() : arch_x86_64())).load(program.pid()));
  REQUIRE(tracee.detach(0));
  CHECK(exit_code_of(program.collect(60'000).value()) == 3);
}

TEST_CASE("the kernel's stops are told apart, and a held thread gets its signal") {
  Child child({"sleep", "60"}, {.default_signals = true});
  REQUIRE(child.exec_error() == 0);
  const Tracee tracee(child.pid());
  REQUIRE(tracee.seize() == Tracee::Seize::done);
  CHECK(tracee.seize() == Tracee::Seize::refused);
  CHECK(peek_event(PeekedEvent::Wait::no).result == PeekedEvent::Result::nothing_yet);
  const auto next = [&] {
    const PeekedEvent peeked = peek_event(PeekedEvent::Wait::yes);
    const WaitStatus taken = tracee.wait().value();
    CHECK(peeked.event.status.raw() == taken.raw());
    return taken;
  };

  tracee.interrupt();
  CHECK(next().kind() == WaitStatus::Kind::interrupt);
  tracee.resume(0);
  kill(child.pid(), SIGSTOP);
  CHECK(next().signal_to_deliver() == SIGSTOP);
  tracee.resume(SIGSTOP);
  const WaitStatus job_stop = next();
  CHECK(job_stop.kind() == WaitStatus::Kind::job_stop);
  CHECK(job_stop.signal_to_deliver() == 0);
  tracee.await_continue();
  kill(child.pid(), SIGCONT);
  CHECK(next().kind() == WaitStatus::Kind::interrupt);
  tracee.resume(0);
  CHECK(next().signal_to_deliver() == SIGCONT);
  tracee.resume(SIGCONT);

  kill(child.pid(), SIGALRM);
  std::optional<int> killed_while_held;
  { const HeldThread held(peek_event(PeekedEvent::Wait::yes).event, killed_while_held); }
  CHECK_FALSE(killed_while_held);
  CHECK(next().signal() == SIGALRM);
  CHECK(tracee.seize() == Tracee::Seize::gone);
}

TEST_CASE("a thread that is killed while it is held is collected") {
  Child child({"sleep", "60"}, {});
  REQUIRE(child.exec_error() == 0);
  REQUIRE(Tracee(child.pid()).seize() == Tracee::Seize::done);
  Tracee(child.pid()).interrupt();
  std::optional<int> status;
  {
    const HeldThread held(peek_event(PeekedEvent::Wait::yes).event, status);
    kill(child.pid(), SIGKILL);
  }
  CHECK(WaitStatus(status.value()).signal() == SIGKILL);
}

TEST_CASE("a call that a stop has interrupted fails with EINTR, unless it is restarted") {
  const Arch& arch = *arch_for_elf(Fd::open("/proc/self/exe").read_at(0, 64));
  for (const bool restart : {false, true}) {
    Pipe ready;
    Pipe wake;
    const auto work = [&] {
      const Fd poller(epoll_create1(0));
      epoll_event wanted{EPOLLIN, {}};
      epoll_ctl(poller.get(), EPOLL_CTL_ADD, wake.reader.get(), &wanted);
      ready.writer = Fd();
      _exit(epoll_wait(poller.get(), &wanted, 1, 60'000) == 1 ? 0 : errno);
    };
    Child child(work, "the test's child");
    ready.from_child();
    await_sleep(child.pid());
    const Tracee tracee(child.pid());
    REQUIRE(tracee.seize() == Tracee::Seize::done);
    tracee.interrupt();
    const WaitStatus stop = tracee.wait().value();
    REQUIRE(stop.kind() == WaitStatus::Kind::interrupt);
    RegisterBlock registers(ptrace_layout(arch));
    REQUIRE(registers.load(child.pid()));
    if (restart) CHECK(repair_call(registers, stop).kind == CallOutcome::Kind::restarted);
    tracee.detach(0);
    wake.writer.write_all("!");
    REQUIRE(child.wait(kChildDeadline));
    CHECK(exit_code_of(child.wait_status().value()) == (restart ? 0 : EINTR));
  }
}

}  // namespace pmp
