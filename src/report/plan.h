#pragma once

#include "report/formats/formats.h"
#include "stats/interval.h"

namespace pmp {

/// What a number of independent samples can say about a share, and how long they take.
struct Plan {
  Plan(double of_share, uint64_t with_samples, double at_rate, uint64_t busy_threads);

  double share;
  uint64_t samples;
  double rate;
  uint64_t threads;
  Interval interval;
  double detectable;
  double seconds;
};

const Writers<const Plan>& plan_writers();

}  // namespace pmp
