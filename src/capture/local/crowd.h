#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "capture/local/cpu_lottery.h"
#include "capture/local/local_thread.h"

namespace pmp {

/// The threads of one process that take turns on a CPU with over a hundred others. There is no time to poll them all at
/// each tick, and no file says which of them has the CPU. So they are polled in turns, and a search finds that one.
class Crowd {
 public:
  using Thread = std::shared_ptr<LocalThread>;

  /// Call this first at each tick, and then count() each runnable thread.
  void start_tick(const CpuDraw& draw);
  void count(const LocalThread& thread) { ++runnable_[thread.watch.stat().cpu]; }
  /// As of the tick before.
  const std::set<int>& cpus() const { return cpus_; }
  /// Whether this tick leaves the thread to the search.
  bool includes(const LocalThread& thread) const;
  /// Whether it is such a thread's turn to be polled, which keeps its CPU time and its CPU current.
  static bool is_due(const LocalThread& thread, const Tick& tick);

  struct Found {
    Thread on_cpu;  ///< Null if none of them has it.
    std::vector<Thread> have_run;
  };
  /// Which of these threads has the caller's CPU whenever the caller sleeps.
  static Found search(const std::vector<const Thread*>& threads);

 private:
  std::map<int, size_t> runnable_;
  std::set<int> cpus_;
  std::set<int> searched_cpus_;
};

}  // namespace pmp
