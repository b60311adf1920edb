#pragma once

#include <array>
#include <functional>
#include <utility>
#include <vector>

#include "profile/profile.h"

namespace pmp {

/// Multiplies each sample's weight by that of all samples of its tick, which run_effective_samples() needs.
class TickProducts {
 public:
  /// Is told each sample's product, with the key that came with the sample.
  using Sink = std::function<void(size_t key, double product)>;

  explicit TickProducts(Sink sink) : sink_(std::move(sink)) {}

  void add(const Sample& sample, size_t key) {
    OpenTick& tick = ticks_[sample.tick % ticks_.size()];
    if (std::exchange(tick.number, sample.tick) != sample.tick) close(tick);
    tick.samples.emplace_back(key, static_cast<double>(sample.weight));
  }

  /// Call it after the last sample.
  void finish() {
    for (OpenTick& tick : ticks_) close(tick);
  }

 private:
  struct OpenTick {
    uint64_t number = 0;
    std::vector<std::pair<size_t, double>> samples;
  };

  void close(OpenTick& tick) {
    double whole = 0;
    for (const auto& [key, weight] : tick.samples) whole += weight;
    for (const auto& [key, weight] : tick.samples) sink_(key, weight * whole);
    tick.samples.clear();
  }

  Sink sink_;
  /// A thread that is slow to stop is recorded after the samples of later ticks.
  std::array<OpenTick, 64> ticks_;
};

}  // namespace pmp
