#pragma once

#include <deque>
#include <set>

#include "base/clock.h"
#include "rsp/client/stop_reply.h"

namespace pmp {

class NonStopSession;

/// Makes SIGSTOP, SIGTSTP and SIGCONT from outside work under gdbserver, which stops threads with SIGSTOP itself and
/// only counts them. So a job stop must not begin while one of gdbserver's signals is on its way.
class JobControl {
 public:
  explicit JobControl(NonStopSession& session) : session_(session) {}

  /// A job stop has begun or is in force. Nothing may be stopped or resumed then.
  bool active() const { return deciding_ > 0 || !held_.empty() || !stopped_.empty() || now() < expected_until_; }
  /// Nothing is half done, so that a detach would leave the program as it should be.
  bool settled() const;

  /// Takes the report of a signal that stops a job, and sees to it that it is acknowledged.
  void examine(const StopReply& stop, Nanos at);
  /// SIGCONT has been sent.
  void note_continue();
  /// Queues a look at why the selected thread, stopped for a sample, has stopped. If an outside SIGSTOP got there
  /// first, gdbserver has taken it for its own, and it has to be sent again.
  void check_own_stop(ThreadId thread);
  /// To be called often.
  void poll();

 private:
  struct Held {
    /// `stopped_twice`: a SIGSTOP of gdbserver's is pending too.
    enum class State : uint8_t { stopped, stopped_twice, running };

    StopReply stop;
    Nanos since = 0;
    State state = State::stopped;
  };

  void hold(const StopReply& stop);
  void forward(const Held& held);
  void forward_at_next_stop(const StopReply& stop);
  void look_for_continue();

  NonStopSession& session_;
  int deciding_ = 0;
  /// Signals that wait for the other threads' stops to finish.
  std::deque<Held> held_;
  std::set<int> stopped_;
  /// A signal has been forwarded, and no SIGCONT seen since.
  bool in_force_ = false;
  /// Until then, a job stop may be from before we came.
  bool ever_continued_ = false;
  Nanos expected_until_ = 0;
  Nanos last_stop_at_ = 0;
  Nanos next_look_ = 0;
};

}  // namespace pmp
