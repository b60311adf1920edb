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
    burdens_[hold.tid] += hold.length;
    longest_ = std::max(longest_, hold.length);
  }
  batch_.holds.push_back(std::move(hold));
}

void CaptureQueue::put(ProcessInfo process) {
  const size_t size = sizeof(ProcessInfo) + process.arguments.size();
  const std::scoped_lock lock(mutex_);
  if (bytes_ + size > most_bytes_) return;
  bytes_ += size;
  batch_.processes.push_back(std::move(process));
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

CaptureQueue::Burden CaptureQueue::take_burden() {
  const std::scoped_lock lock(mutex_);
  Nanos on_all = 0;
  Nanos on_one = 0;
  for (const auto& [tid, held] : burdens_) {
    Nanos& worst = tid == Hold::kAllThreads ? on_all : on_one;
    worst = std::max(worst, held);
  }
  burdens_.clear();
  return {on_all + on_one, std::exchange(longest_, 0)};
}

}  // namespace pmp
