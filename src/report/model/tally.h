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
  std::array<uint64_t, kStopCauses> by_cause{};
  std::optional<Stop> longest;
  double not_for_samples = 0;  ///< The total of those holds.
  /// How much longer the samples' holds were by the target's counters than by the stub's replies.
  double scale = 1;
  /// False if the link has distorted the single holds, so that only their mean is known.
  bool has_percentiles = true;

  void add(const Stop& stop);
  /// Sets the last two, once all stops have been added.
  void check_against(const Facts& facts);
  /// Of `some` of these holds, by the target's counters.
  double total_of(const Histogram& some) const;
  Nanos mean_of(const Histogram& some) const { return static_cast<Nanos>(ratio(total_of(some), some.count())); }
  Nanos typical_of(const Histogram& some) const { return has_percentiles ? some.quantile(0.5) : mean_of(some); }
  /// None without percentiles.
  std::vector<Histogram::Bar> bars() const { return has_percentiles ? holds.bars() : std::vector<Histogram::Bar>(); }
  /// A thread's own stops together with those of all threads.
  Histogram of_thread(Id thread) const;
  /// The share of `duration` for which the most affected thread was held.
  double held_share(Nanos duration) const;
};

/// The share of the run for which a thread was held while it would have slept anyway.
double held_asleep_share(const Profile& profile);
/// The share of its time that the program has lost to stops, and to the profiler's use of its CPUs.
double overhead_share(const Profile& profile, const Tally& tally, Nanos duration);
/// The same, if all that the program has waited for a CPU beyond its usual waits is the profiler's doing too.
double highest_overhead_share(const Profile& profile, const Tally& tally, Nanos duration);
/// The share of one of the target's cores that gdbserver and the agent used, where that is known.
std::optional<double> stub_cpu_share(const Profile& profile);

std::string_view name_of(StopCause cause);

/// Both ways, over the whole run, if it had a link.
std::optional<double> link_bytes_per_sample(const Profile& profile);

}  // namespace pmp
