#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "capture/local/stop_request.h"

namespace pmp {

/// The CPU on which pmp has waited for a tick.
struct CpuDraw {
  int cpu = 0;
  /// Those among which it was drawn. Empty if pmp has waited anywhere.
  std::set<int> lots;

  /// Of the requests that go by lot, drops those for the other CPUs, and gives their time to those for this one.
  void keep_winners(std::vector<StopRequest>& requests) const;
};

/// Chooses where to wait for the next tick, for the sake of threads that can be sampled only from their own CPU.
///
/// One kind runs for a fraction of a millisecond, and then ends or sleeps. A stop from another CPU would mostly be too
/// late, but the tick's timer freezes it. The other kind is one of hundreds that take turns on a CPU, among which it
/// takes long to find. The CPU is drawn by lot, and a thread that is found there stands for those on the others too.
class CpuLottery {
 public:
  explicit CpuLottery(uint32_t seed) : random_(seed) {}

  /// At each tick: the CPUs that have such threads.
  void note(const std::set<int>& cpus);
  /// Nothing if few ticks have found any.
  std::optional<int> draw_cpu(const std::function<bool(int cpu)>& may_use);
  /// The last draw counts once, and only if pmp is on that CPU.
  CpuDraw take_draw(int here);

 private:
  /// By CPU, a fading count of the ticks that found such a thread.
  std::map<int, double> sightings_;
  CpuDraw draw_;
  std::minstd_rand random_;
};

}  // namespace pmp
