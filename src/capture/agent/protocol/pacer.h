#pragma once

#include <deque>

#include "base/clock.h"

namespace pmp::agent {

/// Lowers the rate of ticks to what the link to pmp can carry, so that the agent's backlog stays small.
class Pacer {
 public:
  /// Totals since the start.
  struct Progress {
    Nanos time = 0;
    uint64_t ticks = 0;
    uint64_t produced = 0;      ///< Bytes.
    uint64_t acknowledged = 0;  ///< Of those.
  };

  /// On a link that keeps up, bytes are acknowledged within `latency`. A serial line also has a `byte_time`.
  Pacer(Nanos latency, Nanos byte_time) : latency_(latency), byte_time_(byte_time) {}

  /// Gives the shortest time between ticks that the link allows, or 0 for any.
  Nanos update(const Progress& progress);

 private:
  bool is_behind(const Progress& progress) const;

  Nanos latency_;
  Nanos byte_time_;
  std::deque<Progress> past_;
  Nanos slot_ = 0;
};

}  // namespace pmp::agent
