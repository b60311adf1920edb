#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/clock.h"

namespace pmp {

/// Durations, in buckets that are under 1% wide. Its size does not depend on their number.
class Histogram {
 public:
  struct Bar {
    Nanos from;
    Nanos to;
    uint64_t count;
  };

  void add(Nanos length);
  void add(const Histogram& other);

  uint64_t count() const { return count_; }
  double total() const { return total_; }
  Nanos max() const { return max_; }
  Nanos quantile(double fraction) const;
  /// From the shortest to the longest, in steps of 1, 2, 5, 10.
  std::vector<Bar> bars() const;

 private:
  std::map<Nanos, uint64_t> buckets_;  ///< By the length cut to three digits.
  uint64_t count_ = 0;
  double total_ = 0;
  Nanos max_ = 0;
};

}  // namespace pmp
