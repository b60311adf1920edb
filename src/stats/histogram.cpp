#include "stats/histogram.h"

#include <algorithm>

namespace pmp {

void Histogram::add(Nanos length) {
  Nanos unit = 1;
  while (length >= 1000 * unit) unit *= 10;
  ++buckets_[length - length % unit];
  ++count_;
  total_ += static_cast<double>(length);
  max_ = std::max(max_, length);
}

void Histogram::add(const Histogram& other) {
  for (const auto& [length, count] : other.buckets_) buckets_[length] += count;
  count_ += other.count_;
  total_ += other.total_;
  max_ = std::max(max_, other.max_);
}

Nanos Histogram::quantile(double fraction) const {
  uint64_t seen = 0;
  for (const auto& [length, count] : buckets_) {
    seen += count;
    if (ratio(seen, count_) >= fraction) return length;
  }
  return 0;
}

std::vector<Histogram::Bar> Histogram::bars() const {
  std::vector<Bar> bars;
  Bar bar{0, kMicrosecond, 0};
  int step = 0;
  for (const auto& [length, count] : buckets_) {
    while (length >= bar.to) {
      if (bar.count > 0 || !bars.empty()) bars.push_back(bar);
      bar = {bar.to, step++ % 3 == 1 ? bar.to / 2 * 5 : bar.to * 2, 0};
    }
    bar.count += count;
  }
  if (bar.count > 0) bars.push_back(bar);
  return bars;
}

}  // namespace pmp
