#pragma once

#include <map>
#include <memory>
#include <optional>

#include "capture/local/local_memory.h"
#include "capture/local/stop_order.h"
#include "capture/target.h"

namespace pmp {

/// Watches the threads of one local process and decides, at each tick, which of them to stop.
class LocalProcess {
 public:
  LocalProcess(int pid, bool there_before, const CaptureOptions& options, CaptureQueue& queue);

  int pid() const { return pid_; }
  const Arch* arch() const { return layout_ == nullptr ? nullptr : &layout_->arch(); }
  const std::shared_ptr<const CodeFile>& executable() const { return memory_.executable(); }
  bool ended() const { return ended_; }
  /// If this object happened to see it.
  std::optional<int> wait_status() const { return wait_status_; }
  int highest_priority() const { return highest_priority_; }
  /// Threads, at the last look.
  size_t runnable() const { return runnable_; }

  /// Looks at the threads. What can be had without a stop goes to the queue, and the rest to `orders`.
  void look(const Tick& tick, std::vector<StopOrder>& orders);
  /// Takes the result of an order. Throws if the process can't be traced any more.
  void finish(StopOrder& order);
  /// Notices the end of the process between ticks.
  void check_alive();
  void restart_clock();
  /// In wall mode, samples the parked threads that are waiting for their turn.
  void flush(const Tick& tick);

 private:
  using Thread = std::shared_ptr<LocalThread>;

  std::vector<Thread> find_new_threads(bool there_before);
  /// False if the thread is gone.
  bool observe(const Tick& tick, LocalThread& thread, bool& woke);
  bool look_at(const Tick& tick, const Thread& thread, std::vector<StopOrder>& orders);
  void look_at_sleeper(const Tick& tick, const Thread& thread, Nanos span, bool woke, std::vector<StopOrder>& orders);
  StopOrder order_for(const Tick& tick, const Thread& thread, Nanos span);
  /// Takes a snapshot with no stop, from the stack pointer and the pc that the kernel shows.
  void peek(LocalThread& thread, const Sleep& sleep, Snapshot snapshot);
  void put_in_write(LocalThread& thread, const Tick& tick, Nanos span);
  void count_harm(const StopOrder& order);
  void check_refusal(const StopOrder& order);
  void refresh_memory(int tid, bool at_once);
  StackPlan plan_for(const LocalThread& thread) const;

  int pid_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  LocalMemory memory_;
  std::shared_ptr<const CodeFile> known_executable_;
  const RegisterLayout* layout_ = nullptr;
  std::map<int, Thread> threads_;
  size_t parked_ = 0;
  size_t runnable_ = 0;
  bool crowded_ = false;
  size_t reported_threads_ = 0;
  bool ended_ = false;
  bool leader_gone_ = false;
  Address start_stack_ = 0;
  int highest_priority_ = 0;
  int refusals_ = 0;
  Nanos refused_since_ = 0;
  std::optional<int> wait_status_;
};

}  // namespace pmp
