#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "capture/local/stop_request.h"

namespace pmp {

/// Samples threads that run for a fraction of a millisecond, and then end or sleep. A stop from another CPU would
/// mostly arrive too late for them.
///
/// While there are such threads, pmp waits for each tick on one of their CPUs, so that its timer freezes them. It draws
/// that CPU by lot, and a thread that it finds there stands for those on the others too.
class CpuLottery {
 public:
  explicit CpuLottery(uint32_t seed) : random_(seed) {}

  /// Call this first at each tick.
  void note(const std::vector<StopRequest>& requests);
  /// Drops such threads on other CPUs than `here`, and gives their time to those on this one.
  void keep_those_on(int here, std::vector<StopRequest>& requests);
  /// Where to wait for the next tick. Nothing if there are few such threads.
  std::optional<int> draw_cpu();

 private:
  double all_sightings() const;

  /// By CPU, a fading count of the ticks that found such a thread.
  std::map<int, double> sightings_;
  std::optional<int> drawn_;
  size_t lots_ = 1;
  std::minstd_rand random_;
};

}  // namespace pmp
