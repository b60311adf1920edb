#include "capture/capture_queue.h"

#include <algorithm>

namespace pmp {

void CaptureQueue::put(Snapshot snapshot) {
  size_t size = sizeof(Snapshot);
  for (const MemoryCopy& copy : snapshot.memory) size += copy.bytes.size();
  const std::scoped_lock lock(mutex_);
  if (full()) return;
  if (bytes_ > 0 && bytes_ + size > most_bytes_) return facts_.add(fact::kLost);
  bytes_ += size;
  ++samples_;
  batch_.snapshots.push_back(std::move(snapshot));
}

void CaptureQueue::put(Hold hold) {
  const std::scoped_lock lock(mutex_);
  if (hold.cause == StopCause::sample) {
    Held& held = held_[hold.tid];
    held.length += hold.length;
    held.doubtful += hold.doubtful;
    held.asleep += static_cast<Nanos>(hold.asleep * static_cast<double>(hold.length));
  }
  if (hold.cause == StopCause::sample || hold.cause == StopCause::lost_link)
    burden_.longest = std::max(burden_.longest, hold.length);
  batch_.holds.push_back(std::move(hold));
}

void CaptureQueue::put(ProcessInfo process) {
  const size_t size = sizeof(ProcessInfo) + process.arguments.size();
  const std::scoped_lock lock(mutex_);
  if (bytes_ + size > most_bytes_) return;
  bytes_ += size;
  batch_.processes.push_back(std::move(process));
}

void CaptureQueue::put(ThreadUsage usage) {
  const std::scoped_lock lock(mutex_);
  if (bytes_ + sizeof(ThreadUsage) > most_bytes_) return;
  bytes_ += sizeof(ThreadUsage);
  batch_.usages.push_back(std::move(usage));
}

void CaptureQueue::add_delays(const Delays& delays) {
  const std::scoped_lock lock(mutex_);
  burden_.delays.add(delays);
}

void CaptureQueue::add_profiler_time(ProfilerTime time) {
  const std::scoped_lock lock(mutex_);
  const ProfilerTime before = burden_.profiler.value_or(ProfilerTime());
  burden_.profiler = {std::min(before.used + time.used, kNever), std::max(before.work, time.work),
                      std::min(before.relay_waited + time.relay_waited, kNever)};
}

void CaptureQueue::add_process_time(ProcessTime time) {
  const std::scoped_lock lock(mutex_);
  burden_.process += time;
}

void CaptureQueue::note_crowd() {
  const std::scoped_lock lock(mutex_);
  burden_.is_crowded = true;
}

void CaptureQueue::count(NumberFact fact, int64_t amount) {
  note([&](Facts& facts) { facts.add(fact, amount); });
}

void CaptureQueue::include(Fact<fact::List> fact, std::string_view item) {
  note([&](Facts& facts) { facts.include(fact, item); });
}

void CaptureQueue::include(Fact<Remark> fact, const Remark& remark) {
  note([&](Facts& facts) { facts.include(fact, remark); });
}

CaptureQueue::Batch CaptureQueue::take() {
  const std::scoped_lock lock(mutex_);
  bytes_ = 0;
  return std::exchange(batch_, {});
}

Facts CaptureQueue::facts() const {
  const std::scoped_lock lock(mutex_);
  return facts_;
}

Burden CaptureQueue::take_burden() {
  const std::scoped_lock lock(mutex_);
  Held on_all;
  Held on_one;
  Nanos most_awake = 0;
  for (const auto& [tid, held] : held_) {
    Held& worst = tid == Hold::kAllThreads ? on_all : on_one;
    if (held.length > worst.length) worst = held;
    if (tid == Hold::kAllThreads) continue;
    burden_.on_single_threads += held.length;
    most_awake = std::max(most_awake, held.length - held.asleep);
  }
  held_.clear();
  burden_.on_worst_thread = on_all.length + on_one.length;
  burden_.has_stopped_all = on_all.length > 0;
  burden_.doubtful = on_all.doubtful + on_one.doubtful;
  burden_.asleep = on_all.asleep + on_one.length - most_awake;
  burden_.program_cpu = cpu_time_ - std::exchange(cpu_time_taken_, cpu_time_);
  return std::exchange(burden_, {});
}

}  // namespace pmp
