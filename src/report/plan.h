#pragma once

#include "base/bytes.h"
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

Bytes write_plan_text(const Plan& plan);
Bytes write_plan_json(const Plan& plan);

}  // namespace pmp
