#pragma once

#include <functional>
#include <map>
#include <set>

#include "rsp/client/job_control.h"
#include "rsp/client/session.h"
#include "rsp/client/signal_lists.h"
#include "rsp/client/stop_reports.h"

namespace pmp {

/// Takes the stops that are a tracer's business: breakpoints, faults, forks and execs, and the end of each process.
class TraceStopHandler {
 public:
  virtual ~TraceStopHandler() = default;

  /// The thread stays stopped until NonStopSession::continue_thread(). The first calls come from the session's
  /// constructor. It may send requests, but not wait.
  virtual void on_stop(const StopReply& stop, Nanos at) = 0;
  /// Whether any child processes are still traced.
  virtual bool follows_children() const = 0;
};

/// Controls a process through a gdbserver in non-stop mode, for sampling or for tracing. It keeps the program running:
/// a stop that neither a sampler nor a tracer claims is answered at once. It works with no process too.
class NonStopSession final : public Session {
 public:
  /// Resumes whatever is stopped before anything else. With a `tracer`, call Stub::enable_trace_events() first.
  NonStopSession(Stub& stub, HoldObserver observer, TraceStopHandler* tracer = nullptr);

  bool job_stopped() const override { return jobs_.active(); }
  bool found_stopped() const override { return found_stopped_; }
  void attach(int pid) override;
  void detach_blindly() override;
  void list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) override;
  void check_own_stop(int tid) override { jobs_.check_own_stop(thread_id(tid)); }
  void forget_thread(int tid) override { unreported_.erase(tid); }
  void follow_missed_exec() override;

  /// Waits. Has gdbserver start a program with no arguments, and let it go. Gives its id, or 0 if it did not start.
  int start_detached(const std::string& path);
  /// Waits. Has gdbserver start a program, and kill it before its first instruction. Says whether it started.
  bool start_and_kill(const std::vector<std::string>& words);
  /// Waits. Lets go of a process that is not the target and may have ended, and forgets its end.
  void dismiss_process();
  /// Waits, until the process has ended or has made `execs` execs, after which it is held. No word may have white space
  /// in it. `afterwards` is a request to send in the same write.
  void start(const std::vector<std::string>& words, int execs, std::string_view afterwards);
  bool holds_new_program() const { return new_program_.has_value(); }
  void let_program_begin() override;

  /// Carries a job stop forward, and ends it after SIGCONT. To be called often.
  void serve_job_control() { jobs_.poll(); }
  /// Whether the line may have lost a report, and recover_lost_report() has yet to make up for that.
  bool has_lost_report() const { return reports_.may_have_lost_one() && pid_ != 0 && !wait_status_ && !job_stopped(); }
  /// Has all threads reported again, if a report is lost and nothing else is under way; true if so. To be called often.
  bool recover_lost_report();
  /// Whether some stop has been reported, and is neither resumed nor with the tracer yet.
  bool is_handling_stop() const { return open_holds_ != static_cast<int>(awaited_.size()); }

  using OnStop = std::function<void(const StopReply&, Nanos at)>;
  /// Stops one thread. `stopped` must see to it that resume() is called.
  void stop_thread(int tid, Link::OnReply asked, OnStop stopped);
  /// Gives up waiting; the thread is resumed whenever it does stop.
  void abandon_stop(int tid);
  /// Acknowledges the stop and resumes the thread, with the signal that stopped it.
  void resume(const StopReply& stop, Link::OnReply done);
  /// Resumes a thread whose stop is acknowledged. `signal` is in GDB's numbering.
  void continue_thread(ThreadId thread, int signal, Link::OnReply done = {});
  /// Queues the detach from a child process.
  void detach_child(int pid) { request_detach(pid, {}); }

 private:
  friend class JobControl;

  enum class Phase : uint8_t {
    connecting,  ///< The threads that are stopped already are being listed.
    attaching,   ///< The main thread has yet to report the attach.
    running,
  };

  /// Queues the requests that start a program, and leave it stopped.
  void request_start(const std::vector<std::string>& words, Link::OnReply started);
  /// Queues the requests that start a program and resume it.
  void request_run(const std::vector<std::string>& words, Link::OnReply started);
  void release_target() override;
  void detach_from_process();
  void stop_with_no_sigstop_pending();
  void request_detach(int pid, Link::OnReply done);
  void detach_from_unreported_children();

  void handle(StopReply stop, Nanos at);
  void handle_exit(const StopReply& stop, Nanos at);
  /// Finds out whether a trap is the program's own before passing the stop on.
  void examine_trap(const StopReply& stop, Nanos at, Phase phase);
  /// To the tracer, to the sampler that waits for it, or else straight back to the program.
  void pass_on(const StopReply& stop, Nanos at);
  void pass_to_tracer(StopReply stop, Nanos at);
  bool pass_to_waiter(const StopReply& stop, Nanos at);
  /// Acknowledges a stop with no resume.
  void leave_stopped(const StopReply& stop);
  bool awaits_stops() const { return !unreported_.empty(); }
  /// For a request that stops every thread for as long as it takes.
  void send_and_tally(const std::string& request, StopCause cause, Link::OnReply done);

  SessionPurpose purpose_;
  /// Null from the start of the detach.
  TraceStopHandler* tracer_;
  Phase phase_ = Phase::connecting;
  StopReports reports_;
  JobControl jobs_{*this};
  std::map<int, OnStop> awaited_;
  /// Threads that were asked to stop and have not reported, whether or not anyone still waits.
  std::set<int> unreported_;
  /// Threads that the tracer has been given since all were last listed.
  std::set<int> listed_for_tracer_;
  size_t reports_at_start_ = 0;
  bool found_stopped_ = false;
  bool missed_exec_ = false;
  int execs_until_start_ = 0;
  std::optional<ThreadId> new_program_;
};

}  // namespace pmp
