#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "profile/profile.h"

// Finding the stalls of one thread. docs/latency.md explains the rules.

namespace pmp {

/// A stall needs at least this many samples.
constexpr size_t kFewestInStall = 4;

/// A piece of own code: a function below its callers, or at the end of such a path, a state within the function.
struct CodePiece {
  Id parent = 0;  ///< Piece 0 is the root.
  uint32_t depth = 0;
  Id label = 0;
  /// A sleep until something happens, as in epoll_wait or on a condition variable.
  bool waits_for_event = false;
  bool waits_for_lock = false;
};

/// One sample of the thread.
struct Moment {
  Nanos time = 0;
  Nanos weight = 0;
  Id piece = 0;  ///< The innermost.
  Id stack = 0;
  bool running = true;
  /// The thread has not run since the moment before.
  bool slept_through = false;
  /// Nothing else can have happened since the moment before, as far as the rate can tell.
  bool follows_on = true;
  /// Ticks that pmp missed have no number.
  uint64_t tick = 0;

  double ticks_since(const Moment& earlier) const {
    return static_cast<double>(tick) - static_cast<double>(earlier.tick);
  }
};

/// The moments from `first` up to `end`, all of which are in `piece`.
struct Stretch {
  size_t first = 0;
  size_t end = 0;
  Id piece = 0;
};

/// In the order of time. `ticks` is the number of ticks in the thread's life.
std::vector<Stretch> search_stalls(std::span<const Moment> moments, std::span<const CodePiece> pieces, double ticks,
                                   Nanos slot);

}  // namespace pmp
