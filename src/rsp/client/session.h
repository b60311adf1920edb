#pragma once

#include <functional>
#include <optional>

#include "capture/capture_queue.h"
#include "rsp/client/stop_reply.h"
#include "rsp/client/stub.h"

namespace pmp {

/// A stub and the target that it has. The two kinds differ in how they stop it and keep it running.
class Session {
 public:
  static constexpr size_t kMaxThreads = 10'000;

  virtual ~Session() = default;

  Stub& stub() { return *stub_; }
  Link& link() { return link_; }
  HostFiles& files() { return stub_->files(); }
  /// 0 while the stub has no target.
  int pid() const { return pid_; }
  ThreadId thread_id(int tid) const { return {pid_, tid, qualified_ids_}; }
  std::optional<int> wait_status() const { return wait_status_; }
  /// Stopped from outside, as by Ctrl-Z. Nothing may be resumed then.
  virtual bool job_stopped() const { return false; }
  /// Grows with each exec.
  int programs() const { return programs_; }
  /// A stop has been asked for or reported, and its resume is not confirmed.
  bool may_hold() const { return holding_ > 0; }
  void set_time(Nanos time) { time_ = time; }

  /// Makes the stub outlive our detach, as with --multi.
  void keep_stub() { link_.call("!"); }
  virtual void attach(int pid) = 0;
  /// Leaves the target running.
  virtual void detach() = 0;
  /// For a link that no longer answers: the request may still get through.
  virtual void detach_blindly() = 0;

  Description describe();
  virtual void list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) = 0;
  void select(int tid, Link::OnReply done = {}) { select(thread_id(tid), std::move(done)); }
  void select(ThreadId thread, Link::OnReply done = {});
  int last_selected() const { return last_selected_; }
  /// Of the selected thread's process. Gives what could be read without a hole, and calls `done` in any case.
  void read_memory(Range range, const std::function<void(MemoryCopy)>& done) {
    stub_->read_memory(range, done, on_read_);
  }
  /// Sees each reply to the reads that are queued from now on.
  void on_read(Link::OnReply handler) { on_read_ = std::move(handler); }

  /// To be queued while a thread is stopped for a sample, and selected.
  virtual void check_own_stop(int /*tid*/) {}
  /// No report is to come from it.
  virtual void forget_thread(int /*tid*/) {}
  /// Makes gdbserver start afresh with a program whose exec it has missed. It waits, and does nothing as a rule.
  virtual void follow_missed_exec() {}
  /// Brackets a stop that its own request ends.
  void begin_hold() { ++holding_; }
  void end_hold() { --holding_; }
  void tally(StopCause cause, int tid, Nanos length);

 protected:
  Session(std::unique_ptr<Stub> stub, CaptureQueue& queue)
      : stub_(std::move(stub)), link_(stub_->link()), queue_(queue) {}

  std::unique_ptr<Stub> stub_;
  Link& link_;
  CaptureQueue& queue_;
  int pid_ = 0;
  bool qualified_ids_ = true;
  std::optional<int> wait_status_;
  int programs_ = 0;
  int holding_ = 0;

 private:
  Link::OnReply on_read_;
  Nanos time_ = 0;
  int last_selected_ = 0;
};

}  // namespace pmp
