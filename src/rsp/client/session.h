#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rsp/client/download.h"
#include "rsp/client/signal_info.h"
#include "rsp/client/stop_reply.h"
#include "rsp/client/stub.h"
#include "run/kinds.h"

namespace pmp {

/// One time that a session has held its target.
struct SessionHold {
  static constexpr int kAllThreads = 0;

  StopCause cause = StopCause::sample;
  int pid = 0;
  int tid = kAllThreads;
  Nanos length = 0;
};
using HoldObserver = std::function<void(const SessionHold&)>;

/// Controls the target behind a stub. The two kinds differ in how they stop it and keep it running. The stub must
/// outlive the session.
class Session {
 public:
  static constexpr size_t kMaxThreads = 10'000;

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  Stub& stub() { return stub_; }
  Link& link() { return link_; }
  HostFiles& files() { return stub_.files(); }
  /// 0 while the stub has no target.
  int pid() const { return pid_; }
  ThreadId thread_id(int tid) const { return {pid_, tid, qualified_ids_}; }
  /// Set once the process has ended.
  std::optional<int> wait_status() const { return wait_status_; }
  /// Whether the process is stopped from outside, as by Ctrl-Z. Nothing may be resumed then.
  virtual bool job_stopped() const { return false; }
  /// How many execs the session has seen.
  int execs() const { return execs_; }
  FileOwner file_owner() const { return {pid_, execs_ == 0}; }
  /// Whether a stop has been requested or reported, and its resume is not yet confirmed.
  bool may_hold() const { return open_holds_ > 0; }

  /// Whether the stub was holding a thread when the session began.
  virtual bool found_stopped() const { return true; }

  virtual void attach(int pid) = 0;
  /// Resumes a program that the session has started, if it is still held before its first instruction.
  virtual void let_program_begin() {}
  /// Leaves the target running.
  void detach();
  /// For a link that no longer answers: the request may still get through.
  virtual void detach_blindly() = 0;

  Description describe();
  /// The target's signal numbers. Until describe() has named its CPU, they are taken to be the usual ones.
  const SignalTable& signals() const { return signals_; }
  /// From the reply to kReadSignalInfo.
  SignalInfo signal_info(const Reply& reply) const { return SignalInfo(reply, signals_, byte_order_); }
  virtual void list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) = 0;
  void select(int tid, Link::OnReply done = {}) { select(thread_id(tid), std::move(done)); }
  void select(ThreadId thread, Link::OnReply done = {});
  int last_selected() const { return last_selected_; }
  /// Reads from the selected thread's process, up to the first hole, and calls `done` in any case.
  void read_memory(Range range, const std::function<void(MemoryCopy)>& done) {
    stub_.read_memory(range, done, on_read_);
  }
  /// `handler` sees each reply to the reads that are queued from now on.
  void on_read(Link::OnReply handler) { on_read_ = std::move(handler); }

  /// To be queued while a thread is stopped for a sample, and selected: see JobControl::check_own_stop().
  virtual void check_own_stop(int /*tid*/) {}
  /// Says that no report is to come from this thread.
  virtual void forget_thread(int /*tid*/) {}
  /// Attaches again if gdbserver has missed an exec, which is rare. It waits in that case.
  virtual void follow_missed_exec() {}
  /// These bracket a stop that the caller makes and ends with requests of its own.
  void begin_hold() { ++open_holds_; }
  void end_hold() { --open_holds_; }
  /// Tells the observer of a hold.
  void tally(StopCause cause, int tid, Nanos length);

 protected:
  Session(Stub& stub, HoldObserver observer) : stub_(stub), link_(stub.link()), observer_(std::move(observer)) {}

  virtual void release_target() = 0;

  Stub& stub_;
  Link& link_;
  int pid_ = 0;
  bool qualified_ids_ = true;
  std::optional<int> wait_status_;
  int execs_ = 0;
  int open_holds_ = 0;

 private:
  HoldObserver observer_;
  SignalTable signals_;
  ByteOrder byte_order_ = ByteOrder::little;
  Link::OnReply on_read_;
  int last_selected_ = 0;
};

}  // namespace pmp
