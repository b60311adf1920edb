#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "base/clock.h"

namespace pmp {

/// A thread of pmp's that lives on one CPU, and takes it from the target for the moment in which a stopper on another
/// CPU interrupts it. A timer on that CPU picks the moment, so there is no pull toward system calls.
///
/// A stopper on the thread's own CPU could do both. But it is still running there when it lets the thread go, so Linux
/// moves the thread to an idle CPU: that doubles the hold, and costs the thread its caches.
class Preemptor {
 public:
  /// The time from a tick to its alarm, in which the threads are polled.
  static constexpr Nanos kAlarmLead = 170 * kMicrosecond;

  explicit Preemptor(int cpu);
  Preemptor(const Preemptor&) = delete;
  Preemptor& operator=(const Preemptor&) = delete;
  ~Preemptor();

  /// Reserves it for one take_cpu(). False if it is in use, or has too often not got its CPU in time.
  bool claim();
  /// Spins until it has the CPU, and gives the time from which the target has been without, all interruptions added
  /// up. Nothing if that takes too long. An alarm that is about to ring picks the moment; else it is woken, and sleeps
  /// for `delay`. Afterwards it sets `next_alarm`, which saves the next sample that first interruption.
  std::optional<Nanos> take_cpu(Nanos delay, Nanos next_alarm);
  /// Ends the claim. False if it did not have the CPU up to now.
  bool give_back();

 private:
  enum class State : uint8_t { idle, asked, holding };

  void run(int cpu);
  void hold_cpu();
  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  std::atomic<State> state_ = State::idle;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> in_place_ = false;
  std::atomic<Nanos> taken_at_ = 0;
  /// Of the one who has the claim.
  uint64_t tries_ = 0;
  uint64_t misses_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool closing_ = false;
  Nanos asked_at_ = 0;
  Nanos delay_ = 0;
  Nanos alarm_ = kNever;
  Nanos next_alarm_ = kNever;
  std::thread thread_;
};

}  // namespace pmp
