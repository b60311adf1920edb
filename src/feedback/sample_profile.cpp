#include "feedback/sample_profile.h"

namespace pmp {

uint64_t InstanceCounts::total() const {
  uint64_t sum = 0;
  for (const auto& [place, line] : lines) sum += line.count;
  for (const auto& [call, copy] : inlined) sum += copy.total();
  return sum;
}

void InstanceCounts::add(const InstanceCounts& other) {
  entries += other.entries;
  for (const auto& [place, line] : other.lines) {
    lines[place].count += line.count;
    for (const auto& [callee, count] : line.callees) lines[place].callees[callee] += count;
  }
  for (const auto& [call, copy] : other.inlined) inlined[call].add(copy);
}

}  // namespace pmp
