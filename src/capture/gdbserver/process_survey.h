#pragma once

#include <string>
#include <vector>

#include "linux/proc_text.h"
#include "rsp/client/stub.h"

namespace pmp {

/// What a stop of all threads, such as gdbserver's attach, would do to a process. It is found from the target's /proc
/// alone, so the process notices nothing. All calls wait.
class ProcessSurvey {
 public:
  struct Thread {
    int tid = 0;
    std::string name;
    std::string call;  ///< The one that it sleeps in. Empty if it runs, or if the call is not known.
    /// It has been seen in a sleep that is not known to survive a stop.
    bool sleeps_unsafely = false;
    /// It has a seccomp filter of its own, which may kill the process when a stopped sleep is resumed.
    bool sandboxed = false;
    bool seen_asleep = false;
  };

  enum class Past : uint8_t { skip, read };

  /// A process that is not there has no threads.
  ProcessSurvey(Stub& stub, int pid, Past past = Past::skip);

  /// Reads the threads that were running a few more times, to find out how they sleep.
  void watch_running_threads();

  const std::vector<Thread>& threads() const { return threads_; }
  /// From before the rest of the survey, which can keep a CPU busy for seconds. Empty if it was skipped.
  const SchedStatsByThread& past() const { return past_; }
  /// These give null if there is no such thread.
  const Thread* sandboxed_thread() const;
  const Thread* unsafe_sleeper() const;

 private:
  /// Each call of `read` queues requests for one thread, which it gets by its index.
  void read_each(void (ProcessSurvey::*read)(size_t));
  void read_past(size_t index);
  void read_thread(size_t index);
  void judge_sleep(size_t index, const Sleep& sleep, std::string_view detail);

  Stub& stub_;
  int pid_;
  const Arch* arch_ = nullptr;
  Bytes stub_status_;
  std::vector<Thread> threads_;
  SchedStatsByThread past_;
};

}  // namespace pmp
