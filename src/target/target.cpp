#include "target/target.h"

#include <fmt/core.h>

namespace pmp {

std::string frequency_file(int cpu) {
  return fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_cur_freq", cpu);
}

void note_frequency(CaptureQueue& queue, std::string_view content) {
  const auto kilohertz = parse_integer<int64_t>(trim(content));
  if (kilohertz > 0)
    queue.note([&](Facts& facts) { facts.widen(fact::kLowestKilohertz, fact::kHighestKilohertz, *kilohertz); });
}

}  // namespace pmp
