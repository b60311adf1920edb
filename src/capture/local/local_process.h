#pragma once

#include <map>
#include <memory>
#include <optional>

#include "capture/local/crowd.h"
#include "capture/local/local_memory.h"
#include "capture/local/stop_request.h"
#include "capture/policy.h"

namespace pmp {

/// Watches the threads of one local process and decides, at each tick, which of them to stop.
class LocalProcess {
 public:
  LocalProcess(int pid, bool there_before, const CaptureOptions& options, CaptureQueue& queue);

  int pid() const { return pid_; }
  const Arch* arch() const { return layout_ == nullptr ? nullptr : &layout_->arch(); }
  const std::shared_ptr<const CodeFile>& executable() const { return memory_.executable(); }
  bool ended() const { return ended_; }
  /// False once the process has ended and its id may be another's.
  bool is_same_process() const;
  /// If this object happened to see it.
  std::optional<int> wait_status() const { return wait_status_; }
  int highest_priority() const { return highest_priority_; }
  /// Threads, at the last tick.
  size_t runnable() const { return runnable_; }
  const std::set<int>& crowded_cpus() const { return crowd_.cpus(); }

  /// Reads the threads' states. What can be had without a stop goes to the queue, and the rest to `requests`.
  void poll(const Tick& tick, const CpuDraw& draw, std::vector<StopRequest>& requests);
  /// Takes the result of a request. Throws if the process can't be traced any more.
  void finish(const StopRequest& request, StopResult result);
  /// Notices the end of the process between ticks.
  void check_alive();
  void restart_clock();
  /// Passes on the threads' CPU time since the last call.
  void note_usage();
  /// In wall mode, samples the parked threads that are waiting for their turn.
  void flush(const Tick& tick);

 private:
  using Thread = std::shared_ptr<LocalThread>;

  std::vector<Thread> find_new_threads(bool there_before);
  /// False if the thread is gone.
  bool observe(const Tick& tick, LocalThread& thread, bool& woke);
  bool poll_thread(const Tick& tick, const Thread& thread, std::vector<StopRequest>& requests);
  void sample_crowd(const Tick& tick, const std::vector<const Thread*>& threads, std::vector<StopRequest>& requests);
  /// `sleeps_on`: it has not woken since the last tick. `sleep` is set if the thread's `syscall` file had to be read,
  /// and shows one.
  ThreadState state_of(LocalThread& thread, bool sleeps_on, std::optional<Sleep>& sleep);
  ThreadState::Activity activity_in(LocalThread& thread, const std::optional<Sleep>& sleep);
  StopRequest request_for(const Tick& tick, const Thread& thread, Nanos span);
  /// If the sleeping thread may be waiting for one. Its holder can change while it sleeps.
  static void read_lock(LocalThread& thread);
  /// Takes a snapshot with no stop, from the stack pointer and the pc that the kernel shows.
  void read_without_stop(LocalThread& thread, const Sleep& sleep, Snapshot snapshot);
  void submit(const StopRequest& request, StopResult result);

  // In local_calls.cpp: keeping stops from changing system calls.
  void watch_transfers(const Tick& tick, LocalThread& thread);
  /// Takes the sample of a running thread that is known to be still in the write that it blocked in.
  bool sample_if_still_writing(LocalThread& thread, const Tick& tick, Nanos span);
  bool is_safe_to_stop(const LocalThread& thread, const Sleep& sleep, const Syscall& call, std::string_view channel);
  /// Stands in for the stop of a running thread that is taken to be in `call`, or in its own code if that is empty.
  void infer_sample(LocalThread& thread, const Tick& tick, Nanos span, std::string_view call, Presence presence);
  void learn_from_stop(const StopRequest& request, const StopResult& result);

  void check_refusal(const LocalThread& thread);
  void refresh_memory(int tid, bool at_once);
  StackPlan plan_for(const LocalThread& thread) const;

  int pid_;
  uint64_t start_time_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  LocalMemory memory_;
  std::shared_ptr<const CodeFile> known_executable_;
  bool runs_go_ = false;
  const RegisterLayout* layout_ = nullptr;
  std::map<int, Thread> threads_;
  std::shared_ptr<SharedLedgers> ledgers_ = std::make_shared<SharedLedgers>();
  Crowd crowd_;
  size_t parked_ = 0;
  size_t runnable_ = 0;
  bool many_runnable_ = false;
  size_t reported_threads_ = 0;
  bool has_schedstat_ = false;
  bool ended_ = false;
  bool leader_gone_ = false;
  Address start_stack_ = 0;
  int highest_priority_ = 0;
  int refusals_ = 0;
  Nanos refused_since_ = 0;
  std::optional<int> wait_status_;
};

}  // namespace pmp
