#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "capture/local/stop_request.h"

namespace pmp {

/// A thread of pmp's that lives on one CPU and stops the target's threads there.
///
/// A stop sent from another CPU lets its thread run on until it next enters the kernel, which pulls samples toward
/// system calls. A stopper that wakes on the thread's own CPU has preempted it already.
class Stopper {
 public:
  /// `priority` is the real-time priority to ask for.
  Stopper(int cpu, int priority);
  Stopper(const Stopper&) = delete;
  Stopper& operator=(const Stopper&) = delete;
  ~Stopper() { cancel(); }

  int cpu() const { return cpu_; }
  /// It has no job, finished or not.
  bool is_free() const { return state_ == State::free; }
  bool is_busy() const { return state_ == State::busy; }
  bool is_done() const { return state_ == State::done; }
  bool is_cancelled() const { return cancelled_; }
  Nanos busy_since() const { return busy_since_; }
  /// At the last poll, a thread of its job was in an uninterruptible sleep.
  bool is_blocked() const;

  void start(StopJob job);
  bool wait_until_done(Nanos deadline);
  /// Once it is done or cancelled.
  StopJob take_job();
  /// Ends the thread, which makes the kernel free any thread that has not stopped yet.
  void cancel();

 private:
  enum class State : uint8_t { free, busy, done };

  void run(int priority);

  int cpu_;
  StopJob job_;
  /// The job's threads, for the sampling thread, which must not look at `job_` while it is being done.
  std::vector<std::shared_ptr<const LocalThread>> threads_;
  Nanos busy_since_ = 0;
  std::atomic<State> state_ = State::free;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace pmp
