#pragma once

#include <deque>
#include <map>

#include "base/clock.h"
#include "rsp/client/stop_reply.h"

namespace pmp {

class NonStopSession;

/// Makes SIGSTOP, SIGTSTP and SIGCONT from outside work under gdbserver, which stops threads with SIGSTOP itself and
/// only counts them. So a job stop must not begin while one of gdbserver's signals is on its way.
class JobControl {
 public:
  explicit JobControl(NonStopSession& session) : session_(session) {}

  /// Whether a job stop has begun or is in force. Nothing may be stopped or resumed then.
  bool active() const { return examining_ > 0 || !deferred_.empty() || !stopped_.empty() || now() < expected_until_; }
  /// Whether nothing is half done, so that a detach would leave the program as it should be.
  bool settled() const;

  /// Takes the report of a signal that stops a job, and sees to it that it is acknowledged.
  void examine(const StopReply& stop, Nanos at);
  /// To be called when the program has been sent SIGCONT.
  void note_continue();
  /// Queues a check of why the selected thread, stopped for a sample, has stopped. If a SIGSTOP from outside got there
  /// first, gdbserver has taken it for its own, and it has to be sent again.
  void check_own_stop(ThreadId thread);
  /// To be called often.
  void poll();

 private:
  enum class Job : uint8_t {
    unknown,    ///< It may have been stopped before pmp came.
    stopped,    ///< A signal has been forwarded or has taken effect, and no SIGCONT was seen since.
    continued,  ///< Reports of the last stop may still be on their way.
  };

  /// A signal that is kept back until the stops that pmp has requested are over.
  struct Deferred {
    enum class Thread : uint8_t { stopped, stopped_with_sigstop_pending, running };

    StopReply stop;
    Nanos since = 0;
    Thread thread = Thread::stopped;
  };

  void defer(const StopReply& stop);
  void forward(const Deferred& signal);
  void forward_at_next_stop(const StopReply& stop);
  void check_for_continue();

  NonStopSession& session_;
  Job job_ = Job::unknown;
  int examining_ = 0;
  std::deque<Deferred> deferred_;
  std::map<int, ThreadId> stopped_;
  Nanos expected_until_ = 0;
  Nanos last_stop_at_ = 0;
  Nanos next_check_ = 0;
};

}  // namespace pmp
