#pragma once

#include <array>
#include <map>
#include <optional>

#include "profile/profile.h"
#include "stats/histogram.h"

namespace pmp {

/// Every stop of a run: how long it held the target, and which threads.
struct Tally {
  Histogram holds;
  /// Stops of one thread; `all_threads` has those that held every thread.
  std::map<Id, Histogram> by_thread;
  Histogram all_threads;
  std::array<uint64_t, 4> by_cause{};
  std::optional<Stop> longest;

  void add(const Stop& stop);
  /// A thread's own stops together with those of all threads.
  Histogram of_thread(Id thread) const;
  /// The share of `duration` for which the most affected thread was held.
  double held_share(Nanos duration) const;
};

/// The share of one of the target's cores that gdbserver and the agent used, where that is known.
std::optional<double> stub_cpu_share(const Profile& profile);

std::string_view name_of(StopCause cause);

/// Both ways, over the whole run, if it had a link.
std::optional<double> link_bytes_per_sample(const Profile& profile);

}  // namespace pmp
