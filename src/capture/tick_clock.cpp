#include "capture/tick_clock.h"

#include <algorithm>

namespace pmp {

TickClock::TickClock(double rate, std::optional<double> max_overhead, uint64_t seed)
    : asked_slot_(from_seconds(1 / rate)), max_overhead_(max_overhead), random_(seed), next_place_(draw()) {}

void TickClock::report_cost(Nanos lost, Nanos busy, bool is_average) {
  constexpr uint64_t kMemory = 16;
  const double step = 1 / std::max(memory_after(static_cast<double>(++costs_), kMemory), 1.0);
  lost_ += (is_average ? 1 : step) * (static_cast<double>(lost) - lost_);
  // One stall says little about the next tick, and at a high rate it spans many.
  constexpr Nanos kShortestMemory = 25 * kMillisecond;
  const uint64_t memory = std::max(kMemory, static_cast<uint64_t>(kShortestMemory / asked_slot_));
  const double usual = 4 * std::max(busy_, static_cast<double>(asked_slot_));
  busy_ += (std::min(static_cast<double>(busy), usual) - busy_) / static_cast<double>(std::min(costs_, memory));
}

Nanos TickClock::foreseen() const { return at_asked_rate_ ? slot_end_ + place_in(asked_slot_) : kNever; }

Tick TickClock::next(Nanos time) {
  constexpr double kHeadroom = 0.95;
  constexpr Nanos kMostSlotsPerTick = 4;
  const Nanos possible = std::max(asked_slot_, static_cast<Nanos>(busy_));
  const auto affordable = static_cast<Nanos>(max_overhead_ ? lost_ / (*max_overhead_ * kHeadroom) : 0);
  const Nanos slot = std::max({possible, affordable, link_slot_});
  limit_ = slot == affordable ? Limit::budget : Limit::link;
  if (slot == possible) limit_ = Limit::none;

  // Slots that were missed only just still get their ticks. At several kilohertz, every interrupt of pmp's own CPU
  // would otherwise cost one.
  constexpr Nanos kLongestCatchUp = 2 * kMillisecond;
  const Nanos late = time - slot_end_;
  const Nanos skipped = late < (slot == asked_slot_ ? kLongestCatchUp : 0) ? 0 : late / slot;
  const Nanos start = slot_end_ + skipped * slot;
  slot_end_ = start + slot;
  const Nanos place = start + place_in(slot);
  next_place_ = draw();
  at_asked_rate_ = slot == asked_slot_;
  return {ticks_++, std::max(place, time), slot * std::min(skipped + 1, kMostSlotsPerTick)};
}

}  // namespace pmp
