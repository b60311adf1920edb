#include "capture/firmware/firmware_stacks.h"

#include <algorithm>

#include "capture/learned_stacks.h"

namespace pmp {

Range firmware_stack_at(Address sp, const Firmware& firmware, const MemoryMap& map, const std::vector<Range>& known) {
  constexpr uint64_t kLargestFirmwareRead = 256 << 10;
  const Mapping* ram = map.find(sp);
  if (ram == nullptr || ram->executable) return {};
  std::optional<Address> learned;
  for (const Range& stack : known) {
    const bool near = sp + kFirstBareMetalRead >= stack.start;
    if (near && stack.end >= sp) learned = std::min(learned.value_or(UINT64_MAX), stack.end);
  }
  const Address limit = std::min(firmware.stack_limit(sp).value_or(UINT64_MAX), ram->range.end);
  return {sp, std::min({learned.value_or(sp + kFirstBareMetalRead), limit, sp + kLargestFirmwareRead})};
}

std::vector<Range> guess_firmware_stacks(const MemoryMap& map, const std::vector<Range>& known) {
  constexpr uint64_t kMargin = 128;
  std::vector<Range> ranges;
  for (const Range& stack : known) {
    const Mapping* ram = map.find(stack.start);
    if (ram == nullptr || ram->executable) continue;
    const Address start = stack.start - std::min(kMargin + stack.size() / 4, stack.start - ram->range.start);
    ranges.push_back({start & ~uint64_t{3}, std::min(stack.end, ram->range.end)});
  }
  return ranges;
}

}  // namespace pmp
