#pragma once

#include <algorithm>

#include "base/clock.h"

namespace pmp {

/// The CPU time that the kernel has counted for a thread.
struct Usage {
  Nanos cpu = 0;
  /// The kernel's split of that time. It is much coarser, so the two need not add up to `cpu`.
  Nanos user = 0;
  Nanos system = 0;

  bool empty() const { return cpu == 0 && user == 0 && system == 0; }
  /// Stops at kNever, as a file may give any numbers.
  Usage& operator+=(const Usage& more) {
    for (const auto part : {&Usage::cpu, &Usage::user, &Usage::system})
      this->*part = std::min(this->*part + more.*part, kNever);
    return *this;
  }
};

}  // namespace pmp
