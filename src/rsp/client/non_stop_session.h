#pragma once

#include <functional>
#include <optional>
#include <set>

#include "rsp/client/job_control.h"
#include "rsp/client/session.h"

namespace pmp {

/// One connection to a gdbserver in non-stop mode. It keeps the program running: whatever stops a thread, and is not
/// claimed by a sampler, is answered at once.
class NonStopSession final : public Session {
 public:
  /// Resumes whatever is stopped before anything else.
  NonStopSession(std::unique_ptr<Stub> stub, const std::string& address, CaptureQueue& queue);

  bool job_stopped() const override { return jobs_.active(); }
  void attach(int pid) override;
  void detach() override;
  void detach_blindly() override;
  void list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) override;

  /// Waits. Whether this gdbserver stops every thread for each read of memory, as those before version 13 do.
  bool find_whether_reads_stop();
  /// Asks for the stopped threads again if the line may have lost a report. To be called often.
  void recover_lost_report();

  using OnStop = std::function<void(const StopReply&, Nanos at)>;
  /// Stops one thread. `stopped` must see to it that resume() is called.
  void stop_thread(int tid, Link::OnReply asked, OnStop stopped);
  /// Gives up waiting; the thread is resumed whenever it does stop.
  void abandon_stop(int tid);
  /// Acknowledges the stop and resumes the thread, with the signal that stopped it.
  void resume(const StopReply& stop, Link::OnReply done);
  void check_own_stop(int tid) override { jobs_.check_own_stop(thread_id(tid)); }
  void forget_thread(int tid) override { unanswered_.erase(tid); }
  /// Carries a job stop forward, and ends it after SIGCONT. To be called often.
  void serve_job_control() { jobs_.poll(); }
  void follow_missed_exec() override;

 private:
  friend class JobControl;

  /// Acknowledges a stop with no resume.
  void leave_stopped(const StopReply& stop);
  /// Resumes a thread whose stop is acknowledged.
  void continue_thread(ThreadId thread, int signal, Link::OnReply done = {});
  bool awaits_stops() const { return !unanswered_.empty(); }
  void resume_at_start(Nanos connected);
  /// Stops every thread, and has each reported.
  void ask_for_all_stops(Link::OnReply first);
  void handle(const Reply& event);
  void acknowledge();
  void let_go();
  /// Finds out whether a trap is the program's own before passing the stop on.
  void examine_trap(const StopReply& stop, Nanos at);
  /// To the sampler that waits for it, or else straight back to the program.
  void pass_on(const StopReply& stop, Nanos at);
  /// Runs a request that stops every thread for as long as it takes.
  Reply call_and_tally(const std::string& request, StopCause cause);

  std::map<int, OnStop> awaited_;
  /// Threads that were asked to stop and have not reported, whether or not anyone still waits.
  std::set<int> unanswered_;
  JobControl jobs_{*this};
  bool attaching_ = false;
  bool missed_exec_ = false;
  bool starting_ = true;
  bool found_stopped_ = false;
  size_t first_reports_ = 0;
  uint64_t losses_seen_ = 0;
  bool asking_again_ = false;
};

}  // namespace pmp
