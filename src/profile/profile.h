#pragma once

#include <functional>
#include <string>

#include "base/clock.h"
#include "base/facts.h"
#include "profile/catalog.h"

namespace pmp {

/// Why a stack ends where it does. The numbers are part of the recording format.
enum class StackEnd : uint8_t { complete, no_rule, short_copy, no_register, unknown_code, too_deep };
/// Likewise.
enum class StopCause : uint8_t { sample, attach, detach, signal };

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
  bool from_afar = false;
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

  bool is_wall() const { return facts.text(fact::kMode) == "wall"; }
};

}  // namespace pmp
