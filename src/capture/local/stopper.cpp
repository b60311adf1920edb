#include "capture/local/stopper.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "capture/local/scheduling.h"
#include "capture/local/stop_job.h"

namespace pmp {
namespace {

/// Interrupts a stopper's wait. Its default is to be ignored, so a stray one does no harm.
constexpr int kNudge = SIGURG;

}  // namespace

Stopper::Stopper(int cpu, int priority) : cpu_(cpu) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(kNudge, &action, nullptr);
  thread_ = std::thread([this, priority] { run(priority); });
  // Among many busy threads, it would wait long for the CPU time to ask for this itself.
  run_in_real_time(priority, thread_.native_handle());
}

void Stopper::run(int priority) {
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, kNudge);
  pthread_sigmask(SIG_SETMASK, &others, nullptr);
  if (!run_in_real_time(priority)) wake_promptly();
  const bool in_place = move_to_cpu(cpu_) && cpu_ != StopJob::kAnyCpu;

  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return state_ == State::busy || cancelled_; });
    if (state_ != State::busy) return;
    lock.unlock();
    for (auto& [request, result] : job_.stops) {
      result.from_other_cpu = !in_place || request.cpu != cpu_;
      // From another CPU, there is no telling which thread has that one.
      if (request.condition == StopRequest::Condition::on_cpu && !in_place && job_.preemptor == nullptr)
        request.condition = StopRequest::Condition::runnable;
    }
    carry_out(job_, cancelled_);
    lock.lock();
    state_ = State::done;
    lock.unlock();
    changed_.notify_all();
  }
}

bool Stopper::is_blocked() const {
  return std::ranges::any_of(threads_, [](const auto& thread) { return thread->watch.stat().state == 'D'; });
}

void Stopper::start(StopJob job) {
  for (const ThreadStopTask& task : job.stops) threads_.push_back(task.request.thread);
  job_ = std::move(job);
  job_.issued_at = busy_since_ = now();
  {
    const std::scoped_lock lock(mutex_);
    state_ = State::busy;
  }
  changed_.notify_all();
}

bool Stopper::wait_until_done(Nanos deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::nanoseconds(deadline - now()), [this] { return state_ != State::busy; });
}

StopJob Stopper::take_job() {
  state_ = State::free;
  threads_.clear();
  return std::exchange(job_, {});
}

void Stopper::cancel() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
  }
  changed_.notify_all();
  while (!wait_until_done(now() + kMillisecond)) pthread_kill(thread_.native_handle(), kNudge);
  thread_.join();
}

}  // namespace pmp
