#pragma once

#include "report/model/summary.h"

namespace pmp {

/// The rule of --until-precision. Stopping on an interval's width keeps its coverage, provided that the run is not
/// judged too early or at every sample (Glynn and Whitt, 1992).
class PrecisionGoal {
 public:
  PrecisionGoal(double half_width, ViewOptions view) : half_width_(half_width), view_(std::move(view)) {}

  /// Whether there are enough new samples for another look.
  bool is_due(uint64_t samples) {
    if (samples < next_look_) return false;
    next_look_ = samples + samples / 10;
    return true;
  }

  bool is_met(const Profile& profile) const {
    constexpr double kFewestEffective = 50;
    const Summary summary(profile, view_);
    return summary.duration >= kSecond && summary.effective >= kFewestEffective && summary.precision() < half_width_;
  }

 private:
  double half_width_;
  ViewOptions view_;
  uint64_t next_look_ = 100;
};

}  // namespace pmp
