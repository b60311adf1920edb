#pragma once

#include <algorithm>
#include <optional>
#include <random>

#include "capture/snapshot.h"

namespace pmp {

/// Over how many of its last ticks a run's cost is averaged. In the mean of all of them, a stall at the start would
/// stay for so long that it took five times the samples which the budget asks for.
inline double memory_after(double ticks, double longest) { return std::min(ticks / 3, longest); }

/// Chooses the times of ticks: time is cut into slots, and each has one tick at a uniformly random place. So a tick
/// can't lock onto a periodic program, and yet the rate is steady.
///
/// A slot's length is fixed before its tick, and is what the tick stands for. That is why slowing down while stops are
/// expensive does not make expensive stacks look rarer.
class TickClock {
 public:
  /// What has made the last slot longer than it could have been otherwise.
  enum class Limit : uint8_t { none, budget, link };

  TickClock(double rate, std::optional<double> max_overhead, uint64_t seed);

  /// The next tick. Slots that have passed by `time` are skipped, unless it is only 2 ms late.
  Tick next(Nanos time);
  /// The time of the tick after that, unless something holds it up. kNever while the length of slots varies.
  Nanos foreseen() const;
  /// What the last tick cost: the time that the program lost to it, and how long pmp was busy with it. A loss that is
  /// an average already takes effect at once.
  void report_cost(Nanos lost, Nanos busy, bool is_average = false);
  /// Keeps slots at least this long from now on.
  void limit_by_link(Nanos shortest_slot) { link_slot_ = shortest_slot; }
  Limit limit() const { return limit_; }

 private:
  double draw() { return std::uniform_real_distribution<double>()(random_); }
  Nanos place_in(Nanos slot) const { return static_cast<Nanos>(next_place_ * static_cast<double>(slot)); }

  Nanos asked_slot_;
  std::optional<double> max_overhead_;
  std::mt19937_64 random_;
  double next_place_;  ///< In its slot, from 0 to 1.
  bool at_asked_rate_ = true;
  uint64_t ticks_ = 0;
  Nanos slot_end_ = 0;
  double lost_ = 0;
  double busy_ = 0;
  uint64_t costs_ = 0;
  Nanos link_slot_ = 0;
  Limit limit_ = Limit::none;
};

}  // namespace pmp
