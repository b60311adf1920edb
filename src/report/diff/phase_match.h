#pragma once

#include <string>
#include <vector>

#include "report/model/summary.h"

namespace pmp {

struct TimeRange {
  Nanos from = 0;
  Nanos to = 0;
};

/// A phase that all runs have.
struct MatchedPhase {
  std::string name;
  std::vector<TimeRange> ranges;  ///< One for each run.
};

/// A phase that has no counterpart.
struct LonePhase {
  std::string name;
  size_t run = 0;
  TimeRange range;
};

struct PhaseMatch {
  std::vector<MatchedPhase> matched;
  std::vector<LonePhase> lone;
  /// Every run has just the matched phases, and so follows the same plan.
  bool one_to_one = false;
};

/// Pairs the phases of some runs by their order, and by how alike their functions are. A run without phases counts as
/// one phase, and phases that another run does not tell apart are joined. Nothing matches if only whole runs would.
PhaseMatch match_phases(const std::vector<Summary*>& runs);

}  // namespace pmp
