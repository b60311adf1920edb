#include "capture/local/preemptor.h"

#include <csignal>
#include <utility>

#include "capture/local/scheduling.h"

namespace pmp {

Preemptor::Preemptor(int cpu) : thread_([this, cpu] { run(cpu); }) {}

Preemptor::~Preemptor() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

bool Preemptor::claim() {
  constexpr uint64_t kTriesPerMiss = 16;
  constexpr uint64_t kMissesAtFirst = 4;
  if (!in_place_ || claimed_.exchange(true)) return false;
  // Refusals count as tries, so it gets another chance now and then.
  claimed_ = misses_ < kMissesAtFirst + ++tries_ / kTriesPerMiss;
  return claimed_;
}

std::optional<Nanos> Preemptor::take_cpu(Nanos delay, Nanos next_alarm) {
  constexpr Nanos kPatience = 2 * kAlarmLead + 100 * kMicrosecond;
  const Nanos start = now();
  std::unique_lock lock(mutex_);
  const bool alarm_will_do = alarm_ > start && alarm_ < start + 2 * kAlarmLead;
  if (!alarm_will_do) alarm_ = kNever;
  asked_at_ = start;
  delay_ = delay;
  next_alarm_ = next_alarm;
  state_ = State::asked;
  lock.unlock();
  if (!alarm_will_do) changed_.notify_all();
  while (state_ == State::asked && now() < start + kPatience) {
  }
  if (change(State::asked, State::idle) || state_ != State::holding) return std::nullopt;
  return taken_at_;
}

bool Preemptor::give_back() {
  const bool held = state_.exchange(State::idle) == State::holding;
  misses_ += held ? 0 : 1;
  claimed_ = false;
  return held;
}

void Preemptor::hold_cpu() {
  // The stopper needs a few microseconds, unless it has lost its own CPU.
  constexpr Nanos kLongest = 100 * kMicrosecond;
  const Nanos deadline = now() + kLongest;
  while (state_ == State::holding && now() < deadline) {
  }
  change(State::holding, State::idle);
}

void Preemptor::run(int cpu) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  if (!run_in_real_time(1)) wake_promptly();
  in_place_ = move_to_cpu(cpu);

  std::unique_lock lock(mutex_);
  for (Nanos spent = 0; !closing_;) {
    const Nanos time = now();
    if (alarm_ == kNever && state_ != State::asked) {
      changed_.wait(lock);
    } else if (alarm_ == kNever) {
      spent = switching_cost(time - asked_at_);
      alarm_ = time + settling_time(delay_, time - asked_at_);
    } else if (time < alarm_) {
      changed_.wait_for(lock, std::chrono::nanoseconds(alarm_ - time));
    } else {
      taken_at_ = time - std::exchange(spent, 0) - switching_cost(time - alarm_) / 2;
      alarm_ = std::exchange(next_alarm_, kNever);
      if (!change(State::asked, State::holding)) continue;
      lock.unlock();
      hold_cpu();
      lock.lock();
    }
  }
}

}  // namespace pmp
