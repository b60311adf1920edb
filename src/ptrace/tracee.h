#pragma once

#include <optional>

#include "base/clock.h"
#include "ptrace/wait_status.h"

// Stopping and resuming threads. Each request is one system call and allocates nothing, so all may be used during a
// hold. The tracer is a thread and not a process: only the thread that has seized a tracee can make requests of it or
// wait for it, and that thread's end lets it go. PTRACE_SEIZE needs Linux 3.4.

namespace pmp {

/// A thread of another process. A request gives false if the thread is gone, is being killed, or is not ours.
class Tracee {
 public:
  enum class Follow : uint8_t {
    nothing,
    new_tasks,  ///< It also stops at each clone, fork and exec, and the new threads and processes are traced.
  };
  enum class Seize : uint8_t { done, gone, refused };

  explicit Tracee(int tid) : tid_(tid) {}

  /// Starts to trace it, without stopping it.
  Seize seize(Follow follow = Follow::nothing) const;
  /// Asks it to stop. A wait reports when it has.
  bool interrupt() const;
  /// Waits for its next stop or its end, and takes that event.
  std::optional<WaitStatus> wait() const;

  // These are for a thread that is stopped. It gets `signal` unless that is 0.
  bool resume(int signal) const;
  bool detach(int signal) const;
  /// At a job stop: it stays stopped until SIGCONT, which is then reported.
  bool await_continue() const;
  /// At WaitStatus::Kind::signal: the signal's `si_code`.
  std::optional<int> signal_code() const;
  /// At WaitStatus::Kind::new_task: the id of the new thread or process, or 0.
  int new_task() const;

 private:
  int tid_;
};

struct TraceeEvent {
  int tid = 0;
  WaitStatus status;
};

/// Takes an event of any of the calling thread's tracees, if one is ready.
std::optional<TraceeEvent> take_event();
/// Sleeps until an event may be ready, for at most `patience`. SIGCHLD must be blocked in all threads.
void await_event(Nanos patience);

struct PeekedEvent {
  enum class Result : uint8_t {
    event,
    nothing_yet,  ///< With Wait::yes, a signal handler has interrupted the wait.
    no_tracees,
  };
  enum class Wait : uint8_t { no, yes };

  Result result = Result::nothing_yet;
  TraceeEvent event;
};

/// Like take_event(), but leaves the event with the kernel, which then delivers a signal even if pmp is killed before
/// it detaches. A thread that has ended must still be collected with Tracee::wait().
PeekedEvent peek_event(PeekedEvent::Wait wait);

/// Detaches a stopped thread on every path, with the signal that it was about to get.
class HeldThread {
 public:
  /// `wait_status` is set if the thread turns out to have been killed meanwhile.
  HeldThread(const TraceeEvent& stop, std::optional<int>& wait_status) : stop_(stop), wait_status_(wait_status) {}
  HeldThread(const HeldThread&) = delete;
  HeldThread& operator=(const HeldThread&) = delete;
  ~HeldThread();

 private:
  TraceeEvent stop_;
  std::optional<int>& wait_status_;
};

}  // namespace pmp
