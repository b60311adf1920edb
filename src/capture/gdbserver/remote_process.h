#pragma once

#include <map>
#include <memory>
#include <vector>

#include "capture/gdbserver/lock_reader.h"
#include "capture/gdbserver/remote_memory.h"
#include "capture/gdbserver/remote_thread.h"
#include "capture/gdbserver/stop_risks.h"
#include "capture/gdbserver/stub_clock.h"
#include "capture/target.h"
#include "run/limits.h"

namespace pmp {

/// The threads of the process behind a session, watched through its /proc. It stops nothing.
class RemoteProcess {
 public:
  using Thread = std::shared_ptr<RemoteThread>;

  /// Waits until the CPU, the threads and the map are known. `past` is for ThreadWatch::note_past().
  RemoteProcess(Session& session, const CaptureOptions& options, CaptureQueue& queue, const SchedStatsByThread& past);

  Session& session() const { return session_; }
  CaptureQueue& queue() const { return queue_; }
  const CaptureOptions& options() const { return options_; }
  RemoteMemory& memory() { return memory_; }
  StubClock& stub_clock() { return stub_clock_; }
  StopRisks& risks() { return risks_; }
  const std::shared_ptr<const CodeFile>& executable() const { return memory_.executable(); }
  const Description& description() const { return description_; }
  const Arch& arch() const { return description_.layout.arch(); }
  const std::map<int, Thread>& threads() const { return threads_; }
  /// Whether every thread of the process is being watched.
  bool is_known() const { return !listing_ && reported_threads_ <= threads_.size() + (leader_gone_ ? 1 : 0); }

  /// Follows execs, new threads and changes to the map. It waits only after an exec, and to check a call that
  /// the last stop may have cut short.
  void keep_up();
  /// The threads whose state is to be read in this tick.
  std::vector<Thread> due(const Tick& tick, bool all);
  /// Queues the reads of a thread's files in /proc. It is up to date when any later reply arrives.
  void read_state(const Tick& tick, const Thread& thread);
  /// The same in one request, where that is enough to tell whether a thread that seldom runs does so now.
  void glance_at(const Tick& tick, const Thread& thread);
  void start_reading_locks();
  /// Queues the reads of the locks that threads have lately waited for, to go with those of their states.
  void read_locks();
  /// Waits, if a thread's state has shown a lock for the first time.
  void read_new_locks();
  /// Whether a thread waits for a lock that this one seems to hold.
  bool holds_lock(const RemoteThread& thread) const;
  /// Passes on the CPU time that the polls have shown.
  void note_thread_usage();
  /// Also queues a read of the whole process's.
  void note_usage();
  /// Waits. Reports the sleeps that the stub's attach has broken, or that its detach is about to break.
  void count_harm_at_end();

  bool wants(const RemoteThread& thread) const;
  StackPlan plan_for(const RemoteThread& thread);
  std::vector<Range> stack_ranges(const RemoteThread& thread, Address sp);
  /// On a line where bytes are time: whether the thread has been runnable for so long that it can be taken to stay so.
  bool is_predictable(const RemoteThread& thread) const {
    return session_.link().in_lockstep() && thread.watch.runnable_streak() >= 4;
  }
  /// Takes the reply to `g`. Empty if the stub did not have the registers.
  static Bytes register_block(const Reply& reply);
  /// Completes a snapshot that has its registers and memory, and passes it on. No stop could have found the thread in
  /// the first `unseen` of a burst of work.
  void submit(RemoteThread& thread, Snapshot snapshot, Nanos span, Nanos unseen = 0);
  void note_stack_pointer(RemoteThread& thread, Address sp);
  /// Counts what a stop has done to a system call, and remembers the place.
  void count_harm(StoppedThread stop);
  /// Charges the time of a running thread that must not be stopped.
  void infer_sample(RemoteThread& thread, const Tick& tick, Nanos span);
  void note_stop_of_all();
  void restart_clock();

 private:
  /// The replies to one read_state().
  struct StateFiles {
    Tick tick;
    std::optional<Bytes> schedstat;  ///< Nothing if it was left out.
    Bytes syscall;
    Nanos asked_at = now();
  };

  void list_threads(bool there_before);
  void add_thread(int tid, bool there_before);
  void drop_gone_threads();
  void read_stat(const Thread& thread, const std::shared_ptr<StateFiles>& state);
  void observe(RemoteThread& thread, const StateFiles& state);
  void read_past_usage();
  void start_program(const SchedStatsByThread& past = {});
  int live_thread() const;

  Session& session_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  Description description_;
  RemoteMemory memory_;
  StopRisks risks_{session_, description_, queue_};
  StubClock stub_clock_{session_, queue_};
  std::map<int, Thread> threads_;
  std::shared_ptr<SharedLedgers> ledgers_ = std::make_shared<SharedLedgers>();
  std::optional<LockReader> locks_;
  int stat_fd_ = HostFiles::kNone;
  Bytes uptime_;  ///< The text of /proc/uptime at the start, if it was read.
  ProcessUsage usage_;
  Nanos next_usage_ = 0;
  int64_t running_samples_ = 0;
  size_t reported_threads_ = 1;
  bool leader_gone_ = false;
  bool listing_ = false;
  Nanos listed_at_ = 0;
  Nanos checked_at_ = 0;
  Address start_stack_ = 0;
  bool stops_from_other_cpu_ = true;
  int execs_ = 0;
};

}  // namespace pmp
