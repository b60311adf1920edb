#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/model/doing.h"
#include "report/model/summary.h"

namespace pmp {

/// A stretch in which a thread that normally cycles stayed in one piece of own code.
struct Stall {
  /// Another thread that was not doing what it usually does.
  struct Other {
    std::string thread;  ///< The name of its pool.
    Doing doing;
    bool holds_the_lock = false;
  };

  Id thread = 0;
  Nanos from = 0;
  Nanos length = 0;
  /// What the samples on either side leave possible.
  Nanos shortest = 0;
  Nanos longest = 0;
  Label function;
  Doing doing;       ///< In most of its samples. That may be in a function which `function` calls.
  std::string lock;  ///< The title of the one that it waited for, if any.
  /// Of the stalls of this thread in this function: how many, and their distance if it is steady.
  size_t repeats = 1;
  std::optional<Nanos> period;
  std::vector<Other> meanwhile;
};

/// Longest first, in the threads and the range that the summary's view admits.
std::vector<Stall> find_stalls(const Summary& summary);
/// The rate is too low to see a shorter one.
Nanos shortest_visible_stall(const Summary& summary);

}  // namespace pmp
