#pragma once

#include <map>
#include <random>
#include <set>
#include <vector>

#include "capture/local/stop_order.h"
#include "capture/target.h"

namespace pmp {

/// Decides from which CPU each thread is stopped, and what picks the moment.
class JobPlanner {
 public:
  struct Situation {
    Tick tick;
    int here = 0;          ///< The CPU on which the threads were looked at.
    Nanos spent_here = 0;  ///< On that.
    /// A timer on that CPU has taken it from the target, which has not had it since.
    bool by_timer = false;
    bool real_time = false;  ///< The target has such a thread.
    /// That would starve a stopper on its CPU.
    bool outranked = false;
  };

  explicit JobPlanner(const CaptureOptions& options) : options_(options) {}

  /// One job for each CPU. In wall mode one for each thread, as a thread that is waiting for its CPU stops late.
  std::vector<StopJob> plan(std::vector<StopOrder> orders, Situation situation);

 private:
  bool needs_own_timer(const StopJob& job) const;
  void use_preemptor(StopJob& job, const Situation& situation, bool first);

  const CaptureOptions& options_;
  std::map<int, std::shared_ptr<Preemptor>> preemptors_;
  std::minstd_rand random_{std::random_device()()};
};

std::set<int> steadily_used_cpus(const std::vector<StopOrder>& orders);

}  // namespace pmp
