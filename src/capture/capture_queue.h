#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "capture/cost_meter.h"
#include "capture/snapshot.h"
#include "capture/stack_plan.h"
#include "run/facts.h"
#include "run/process_info.h"

namespace pmp {

/// Carries what a target captures to the thread that analyses it, and hints back. Putting never waits for analysis.
class CaptureQueue {
 public:
  struct Batch {
    std::vector<Snapshot> snapshots;
    std::vector<Hold> holds;
    std::vector<ProcessInfo> processes;
    std::vector<ThreadUsage> usages;
  };

  /// Snapshots beyond `limit` are dropped, for `--samples`. Analysis can fall far behind while it waits for a
  /// download, and snapshots that would make the queue larger than `most_bytes` count as lost.
  explicit CaptureQueue(uint64_t limit = UINT64_MAX, size_t most_bytes = size_t{256} << 20)
      : limit_(limit), most_bytes_(most_bytes) {}

  void put(Snapshot snapshot);
  void put(Hold hold);
  /// Dropped if the queue has no room.
  void put(ProcessInfo process);
  /// Likewise.
  void put(ThreadUsage usage);
  /// Calls `change` with the facts, under the lock.
  template <typename Change>
  void note(Change change) {
    const std::scoped_lock lock(mutex_);
    change(facts_);
  }
  void count(NumberFact fact, int64_t amount = 1);
  template <typename Type, typename... Value>
  void set(Fact<Type> fact, const Value&... value) {
    note([&](Facts& facts) { facts.set(fact, value...); });
  }
  void include(Fact<fact::List> fact, std::string_view item);
  void include(Fact<Remark> fact, const Remark& remark);

  void add_cpu_time(Nanos used) { cpu_time_ += used; }
  Nanos cpu_time() const { return cpu_time_; }
  void add_delays(const Delays& delays);
  void add_profiler_time(ProfilerTime time);
  void add_process_time(ProcessTime time);
  void note_crowd();

  Batch take();
  Facts facts() const;
  /// All since the last call.
  Burden take_burden();
  uint64_t samples() const { return samples_; }
  bool full() const { return samples_ >= limit_; }
  /// How many more samples it takes.
  uint64_t room() const { return limit_ - samples_; }
  StackHints& hints() { return hints_; }

 private:
  /// The holds for samples since the last burden.
  struct Held {
    Nanos length = 0;
    Nanos doubtful = 0;
    Nanos asleep = 0;
  };

  mutable std::mutex mutex_;
  Batch batch_;
  Facts facts_;
  size_t bytes_ = 0;
  uint64_t limit_;
  size_t most_bytes_;
  std::atomic<uint64_t> samples_ = 0;
  std::atomic<Nanos> cpu_time_ = 0;
  std::unordered_map<int, Held> held_;  ///< By thread.
  Burden burden_;
  Nanos cpu_time_taken_ = 0;
  StackHints hints_;
};

}  // namespace pmp
