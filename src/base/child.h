#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file.h"

namespace pmp {

/// A process that pmp has started. Unless it is left running, it does not outlive this object.
class Child {
 public:
  struct Setup {
    /// The descriptors that become its standard streams. With -1, it has pmp's.
    int input = -1;
    int output = -1;
    int errors = -1;
    /// In a session of its own, it gets no signals from pmp's terminal.
    bool own_session = false;
    /// It blocks no signal, and does not ignore SIGPIPE or SIGXFSZ, whatever the calling thread does.
    bool default_signals = false;
    /// It waits for proceed() before its exec, so that a tracer can attach first.
    bool paused = false;
  };

  /// Looks for `command[0]` on the PATH. Throws if no process can be made; exec_error() says whether the program runs.
  Child(const std::vector<std::string>& command, const Setup& setup);
  /// Runs `work` in a copy of this process, which then exits. `name` is for the message if none can be made.
  Child(const std::function<void()>& work, const std::string& name);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(); }

  int pid() const { return pid_; }
  void proceed();
  /// Waits for the exec, and gives its errno. 0 if it succeeded, or if the child was killed before it.
  int exec_error();

  /// Whether it ends within `patience`.
  bool wait(Nanos patience);
  /// Known once wait() has seen it end, unless a tracer collected it first or SIGCHLD is ignored.
  std::optional<int> wait_status() const { return wait_status_; }

  static constexpr Nanos kUsualGrace = 2 * kSecond;
  /// Sends SIGTERM and, if it is still there after `grace`, SIGKILL. `before_signal` is told of each.
  void end(Nanos grace = kUsualGrace, const std::function<void(int signal)>& before_signal = {});
  /// Ends it with SIGKILL at once.
  void kill();
  /// From now on, end() and the destructor leave it alone.
  void leave_running() { left_running_ = true; }

 private:
  void signal_and_wait(int signal, Nanos patience);

  int pid_ = 0;
  /// Carries proceed() to the child and the errno of its exec back. An exec that succeeds closes the other end.
  Fd channel_;
  std::optional<int> wait_status_;
  bool ended_ = false;
  bool left_running_ = false;
};

}  // namespace pmp
