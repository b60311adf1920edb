#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "capture/local/stop_request.h"

namespace pmp {

/// Samples threads that live for a fraction of a millisecond, and would be gone before a stop from another CPU arrived.
///
/// While there are such threads, pmp waits for each tick on one of their CPUs, so that its timer freezes them. It draws
/// that CPU by lot, and a thread that it finds there stands for those on the others too.
class Nursery {
 public:
  explicit Nursery(uint32_t seed) : random_(seed) {}

  /// Call this first at each tick.
  void note(const std::vector<StopRequest>& requests);
  /// Drops the youngest threads on other CPUs than `here`, and gives their time to those on this one.
  void keep_those_on(int here, std::vector<StopRequest>& requests) const;
  /// Where to wait for the next tick. Nothing if few threads begin.
  std::optional<int> draw_cpu();

 private:
  double all_sightings() const;
  bool is_in_use() const;

  /// By CPU, a fading count of the new threads.
  std::map<int, double> sightings_;
  std::optional<int> drawn_;
  size_t lots_ = 1;
  std::minstd_rand random_;
};

}  // namespace pmp
