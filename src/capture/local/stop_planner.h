#pragma once

#include <functional>
#include <random>
#include <set>
#include <vector>

#include "capture/local/stop_request.h"
#include "capture/target.h"

namespace pmp {

/// Decides from which CPU each thread is stopped, and what picks the moment. It makes no system calls.
class StopPlanner {
 public:
  /// The target's real-time threads, compared with pmp's stoppers.
  enum class RealTime : uint8_t { none, below_pmp, above_pmp };

  struct Situation {
    Tick tick;
    int here = 0;          ///< The CPU of the sampling thread.
    Nanos spent_here = 0;  ///< The CPU time that this tick has used on it.
    /// A timer on that CPU has taken it from the target, which has not had it since.
    bool woken_by_timer = false;
    RealTime real_time = RealTime::none;
    /// The sampling thread has had to wait for its CPU since the tick.
    bool is_late = false;
    Nanos alarm = 0;  ///< When that timer was due.
  };

  /// Reserves the preemptor of a CPU, if it can be had.
  using ClaimPreemptor = std::function<bool(int cpu)>;

  StopPlanner(const CaptureOptions& options, ClaimPreemptor claim, uint32_t seed)
      : options_(options), claim_(std::move(claim)), random_(seed) {}

  /// One job for each CPU. But a thread that may be waiting for its CPU stops late, and so gets a job of its own.
  std::vector<StopJob> plan(std::vector<StopRequest> requests, Situation situation);

 private:
  void keep_the_interrupted(std::vector<StopRequest>& requests, const Situation& situation);
  void choose_by_arrival(StopJob& job);
  std::vector<StopJob> group(std::vector<StopRequest> requests, const Situation& situation) const;
  StopJob::Strategy choose(const StopJob& job, const Situation& situation, bool is_first, bool here_is_free);
  bool needs_timer(const StopJob& job) const;

  const CaptureOptions& options_;
  ClaimPreemptor claim_;
  std::minstd_rand random_;
};

std::set<int> steadily_used_cpus(const std::vector<StopRequest>& requests);

}  // namespace pmp
