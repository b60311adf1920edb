#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "profile/catalog.h"
#include "run/facts.h"
#include "run/usage.h"

namespace pmp {

/// In reports and imports, the root of a stack that is not complete.
constexpr std::string_view kTruncatedRoot = "[truncated]";

/// The module of the frame that marks a sample as inferred.
constexpr std::string_view kInferredModule = "[inferred]";

struct Sample {
  uint64_t tick = 0;
  Nanos time = 0;    ///< Since the run began, without pauses.
  Nanos weight = 0;  ///< The time that it stands for.
  Nanos hold = 0;
  Id thread = 0;
  Id stack = 0;
  StackEnd end = StackEnd::complete;
  bool running = true;
  bool reused = false;
  bool from_other_cpu = false;
  /// An import has one Sample for all that have the same stack. `weight` is theirs together.
  uint64_t count = 1;
  bool waiting_for_cpu = false;
  /// The lock that it was waiting for, and the id of the thread that held it, or 0 if that is not known.
  std::optional<Id> lock;
  int holder = 0;
  bool suspended = false;  ///< An RTOS task that is blocked until another resumes it.
};

struct Stop {
  static constexpr Id kAllThreads = UINT32_MAX;

  Nanos time = 0;
  Nanos length = 0;
  Id thread = kAllThreads;
  StopCause cause = StopCause::sample;
};

struct Visitor {
  std::function<void(const Sample&)> sample;
  std::function<void(const Stop&)> stop;
};

/// A run, whether it has just ended or comes from a file. Its samples are not kept in memory but played again for
/// whoever wants them, so that memory grows with distinct stacks and not with time.
struct Profile {
  std::string source;  ///< For messages.
  Catalog catalog;
  Facts facts;
  /// The recording stops in the middle.
  bool cut_short = false;
  Nanos duration = 0;
  uint64_t ticks = 0;
  std::function<void(const Visitor&)> replay;
  /// By thread, over the whole run. Firmware, imports and recordings of format version 1 have none.
  std::map<Id, Usage> usage;
  /// Of the recording that it was read from.
  uint64_t format_version = UINT32_MAX;

  Usage usage_of(Id thread) const { return usage.contains(thread) ? usage.at(thread) : Usage(); }
  bool is_wall() const { return facts.is(fact::kMode, Mode::wall); }
  bool is_ordered() const { return !facts.has(fact::kUnordered) && !has_weights() && is_timed(); }
  bool is_remote() const { return facts.is(fact::kKind, TargetKind::remote); }
  /// Whether a stub made the stops, and not pmp or its agent.
  bool is_stopped_by_stub() const { return is_remote() && !facts.is(fact::kStopMethod, StopMethod::agent); }
  /// Whether its samples tell running threads from blocked ones.
  bool knows_blocked() const { return is_wall() && is_ordered(); }
  double asked_rate() const { return ratio(facts.number(fact::kRateMillihertz), 1000); }
  bool has_weights() const { return facts.has(fact::kWeights); }
  bool is_timed() const { return !facts.has(fact::kWeightExponent); }
  /// The weight of one second, or without times, of a count of 1 in the imported file.
  double unit_weight() const {
    constexpr double kLargestExponent = 40;
    const double exponent = is_timed() ? 9 : static_cast<double>(facts.number(fact::kWeightExponent));
    return std::pow(10.0, std::fmin(std::fmax(exponent, -kLargestExponent), kLargestExponent));
  }
};

}  // namespace pmp
