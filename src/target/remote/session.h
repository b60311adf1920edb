#pragma once

#include <functional>
#include <optional>
#include <set>

#include "image/stack_memory.h"
#include "target/capture_queue.h"
#include "target/remote/description.h"
#include "target/remote/host_files.h"
#include "target/remote/job_control.h"

namespace pmp {

/// One connection to a gdbserver in non-stop mode. It keeps the program running: whatever stops a thread, and is not
/// claimed by a sampler, is answered at once.
class Session {
 public:
  /// Connects, and resumes whatever is stopped before anything else.
  Session(const std::string& address, Nanos timeout, CaptureQueue& queue);

  Link& link() { return link_; }
  HostFiles& files() { return *files_; }
  /// 0 while the stub has no process.
  int pid() const { return pid_; }
  ThreadId thread_id(int tid) const { return {pid_, tid}; }
  std::optional<int> wait_status() const { return wait_status_; }
  /// Stopped from outside, as by Ctrl-Z. Nothing may be resumed then.
  bool job_stopped() const { return jobs_.active(); }
  /// Grows with each exec.
  int programs() const { return programs_; }
  /// A stop has been asked for or reported, and its resume is not confirmed.
  bool may_hold() const { return holding_ > 0; }
  void set_time(Nanos time) { time_ = time; }

  /// Makes the stub outlive our detach, as with --multi.
  void keep_stub();
  void attach(int pid);
  void detach();
  /// For a link that no longer answers: the request may still get through.
  void detach_blindly();

  Bytes read_object(const std::string& object, const std::string& annex);
  Description describe();
  void list_threads(size_t expected, std::function<void(const std::vector<int>&)> done);
  void select(int tid, Link::OnReply done = {}) { select(thread_id(tid), std::move(done)); }
  void select(ThreadId thread, Link::OnReply done = {}) { link_.send("Hg" + thread.text(), std::move(done)); }
  /// Of the selected thread's process. Gives what could be read without a hole, and calls `done` in any case.
  void read_memory(Range range, const std::function<void(MemoryCopy)>& done);

  using OnStop = std::function<void(const StopReply&, Nanos at)>;
  /// Stops one thread. `stopped` must see to it that resume() is called.
  void stop_thread(int tid, Link::OnReply asked, OnStop stopped);
  /// Gives up waiting; the thread is resumed whenever it does stop.
  void abandon_stop(int tid);
  /// Acknowledges the stop and resumes the thread, with the signal that stopped it.
  void resume(const StopReply& stop, Link::OnReply done);
  /// To be queued while a thread is stopped for a sample, and selected.
  void check_own_stop(int tid) { jobs_.check_own_stop(thread_id(tid)); }
  /// No report is to come from it.
  void forget_thread(int tid) { unanswered_.erase(tid); }
  /// Brackets a stop that its own request ends.
  void begin_hold() { ++holding_; }
  void end_hold() { --holding_; }
  /// Carries a job stop forward, and ends it after SIGCONT. To be called often.
  void serve_job_control() { jobs_.poll(); }
  /// Makes gdbserver start afresh with a program whose exec it has missed. It waits, and does nothing as a rule.
  void follow_missed_exec();

 private:
  friend class JobControl;

  /// Acknowledges a stop with no resume.
  void leave_stopped(const StopReply& stop);
  /// Resumes a thread whose stop is acknowledged.
  void continue_thread(ThreadId thread, int signal, Link::OnReply done = {});
  bool awaits_stops() const { return !unanswered_.empty(); }
  void greet(const std::string& address);
  void resume_at_start(Nanos connected);
  void handle(const Reply& event);
  void acknowledge();
  void let_go();
  /// Finds out whether a trap is the program's own before passing the stop on.
  void examine_trap(const StopReply& stop, Nanos at);
  /// To the sampler that waits for it, or else straight back to the program.
  void pass_on(const StopReply& stop, Nanos at);
  void tally(Hold::Cause cause, int tid, Nanos length);
  /// Runs a request that stops every thread for as long as it takes.
  Reply call_and_tally(const std::string& request, Hold::Cause cause);

  CaptureQueue& queue_;
  Link link_;
  std::optional<HostFiles> files_;
  size_t packet_size_ = 0;
  int pid_ = 0;
  std::optional<int> wait_status_;
  std::map<int, OnStop> awaited_;
  /// Threads that were asked to stop and have not reported, whether or not anyone still waits.
  std::set<int> unanswered_;
  JobControl jobs_{*this};
  bool attaching_ = false;
  bool missed_exec_ = false;
  bool starting_ = true;
  bool found_stopped_ = false;
  int programs_ = 0;
  int holding_ = 0;
  Nanos time_ = 0;
};

}  // namespace pmp
