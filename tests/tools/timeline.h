#pragma once

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "profile/profile.h"

namespace pmp {

/// What each thread of a simulated program does at every moment, so that the true shares of one run are known.
class Timeline {
 public:
  /// A thread that is not on a CPU, and so has no sample in `cpu` mode.
  static constexpr Id kIdle = UINT32_MAX;

  struct Stretch {
    Id function;
    double slots;
  };

  explicit Timeline(size_t slots) : slots_(slots) {}

  /// Adds `copies` threads that run in step. `next` is given the time in slots, and says what they do from then on.
  void add_threads(size_t copies, const std::function<Stretch(double)>& next) {
    std::vector<std::pair<double, Id>> ends;
    const auto length = static_cast<double>(slots_);
    for (double at = 0; at < length;) {
      const Stretch stretch = next(at);
      const double end = std::min(at + stretch.slots, length);
      const double time = (end - at) * static_cast<double>(copies);
      first_time_ += stretch.function == 0 ? time : 0;
      all_time_ += stretch.function == kIdle ? 0 : time;
      ends.emplace_back(at = end, stretch.function);
    }
    threads_.insert(threads_.end(), copies, ends);
  }

  Id threads() const { return static_cast<Id>(threads_.size()); }
  /// Of function 0.
  double true_share() const { return first_time_ / all_time_; }

  /// One tick at a random place in each slot, as TickClock has them. Function N has the stack N + 1.
  std::vector<Sample> sample(std::mt19937_64& random, Nanos slot) const {
    std::vector<Sample> samples;
    std::vector<size_t> places(threads_.size());
    for (uint64_t tick = 0; tick < slots_; ++tick) {
      const double at = static_cast<double>(tick) + std::uniform_real_distribution<double>()(random);
      for (Id thread = 0; thread < threads_.size(); ++thread) {
        const size_t before = places[thread];
        while (threads_[thread][places[thread]].first < at) ++places[thread];
        const Id function = threads_[thread][places[thread]].second;
        if (function == kIdle) continue;
        const auto time = static_cast<Nanos>(at * static_cast<double>(slot));
        samples.push_back({tick, time, slot, 0, thread, function + 1});
        samples.back().reused = tick > 0 && places[thread] == before;
      }
    }
    return samples;
  }

 private:
  size_t slots_;
  std::vector<std::vector<std::pair<double, Id>>> threads_;
  double first_time_ = 0;
  double all_time_ = 0;
};

}  // namespace pmp
