#include "ptrace/tracee.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

namespace pmp {
namespace {

/// Threads as well as processes, but not the tracees of pmp's other threads.
constexpr int kOwnTracees = __WALL | __WNOTHREAD;

}  // namespace

Tracee::Seize Tracee::seize(Follow follow) const {
  constexpr long kNewTasks = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
  if (ptrace(PTRACE_SEIZE, tid_, nullptr, follow == Follow::new_tasks ? kNewTasks : 0L) == 0) return Seize::done;
  return errno == ESRCH ? Seize::gone : Seize::refused;
}

bool Tracee::interrupt() const { return ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr) == 0; }

std::optional<WaitStatus> Tracee::wait() const {
  int status = 0;
  if (waitpid(tid_, &status, kOwnTracees) != tid_) return std::nullopt;
  return WaitStatus(status);
}

bool Tracee::resume(int signal) const { return ptrace(PTRACE_CONT, tid_, nullptr, static_cast<long>(signal)) == 0; }

bool Tracee::detach(int signal) const { return ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal)) == 0; }

bool Tracee::await_continue() const { return ptrace(PTRACE_LISTEN, tid_, nullptr, nullptr) == 0; }

std::optional<int> Tracee::signal_code() const {
  siginfo_t info{};
  if (ptrace(PTRACE_GETSIGINFO, tid_, nullptr, &info) != 0) return std::nullopt;
  return info.si_code;
}

int Tracee::new_task() const {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, tid_, nullptr, &message);
  return static_cast<int>(message);
}

std::optional<TraceeEvent> take_event() {
  int status = 0;
  const int tid = waitpid(-1, &status, kOwnTracees | WNOHANG);
  if (tid <= 0) return std::nullopt;
  return TraceeEvent{tid, WaitStatus(status)};
}

void await_event(Nanos patience) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  const timespec timeout = to_timespec(patience);
  sigtimedwait(&children, nullptr, &timeout);
}

PeekedEvent peek_event(PeekedEvent::Wait wait) {
  using Result = PeekedEvent::Result;
  siginfo_t info{};
  const int flags = WEXITED | WSTOPPED | WNOWAIT | kOwnTracees | (wait == PeekedEvent::Wait::no ? WNOHANG : 0);
  if (waitid(P_ALL, 0, &info, flags) != 0) return {errno == EINTR ? Result::nothing_yet : Result::no_tracees};
  if (info.si_pid == 0) return {Result::nothing_yet};
  return {Result::event, {info.si_pid, WaitStatus::from_child_info(info.si_code, info.si_status)}};
}

HeldThread::~HeldThread() {
  const Tracee thread(stop_.tid);
  if (thread.detach(stop_.status.signal_to_deliver())) return;
  // That fails only for a thread that is being killed, whose parent can't see its end until we have collected it.
  if (const auto end = thread.wait()) wait_status_ = end->raw();
}

}  // namespace pmp
