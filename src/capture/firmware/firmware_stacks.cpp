#include "capture/firmware/firmware_stacks.h"

#include <algorithm>

namespace pmp {
namespace {

/// Tasks and handlers share stacks, so all hints are kept under one id that no thread has.
constexpr int kAnyTask = -1;
constexpr uint64_t kFirstFirmwareRead = 2 << 10;
constexpr uint64_t kLargestFirmwareRead = 256 << 10;

}  // namespace

void learn_firmware_stacks(StackHints& hints, const Snapshot& snapshot, const std::vector<Range>& used,
                           StackHints::Result result) {
  using Result = StackHints::Result;
  if (result == Result::other) return;
  for (size_t i = 0; i + (result == Result::whole ? 0 : 1) < used.size(); ++i) {
    hints.learn(kAnyTask, {used[i]}, Result::whole);
  }
  if (result != Result::copy_too_short) return;
  const Address sp = used.back().start;
  for (const MemoryCopy& copy : snapshot.memory) {
    const Address end = copy.range().end;
    if (sp < copy.start || sp > end) continue;
    // If that end was taken for the stack's, it is forgotten. The next read is longer, and shows the true one.
    for (const Range& known : known_firmware_stacks(hints)) {
      if (known.end >= sp && known.end <= end) hints.learn(kAnyTask, {{sp, end + 1}}, Result::copy_too_short);
    }
    hints.learn(kAnyTask, {{sp, sp + std::max(4 * (end - sp), kFirstFirmwareRead)}}, Result::whole);
  }
}

std::vector<Range> known_firmware_stacks(const StackHints& hints) {
  std::vector<Range> stacks;
  for (const StackHint::Known& known : hints.of(kAnyTask).stacks) stacks.push_back(known.range);
  return stacks;
}

Range firmware_stack_at(Address sp, const Firmware& firmware, const MemoryMap& map, const std::vector<Range>& known) {
  const Mapping* ram = map.find(sp);
  if (ram == nullptr || ram->executable) return {};
  std::optional<Address> learned;
  for (const Range& stack : known) {
    const bool near = sp + kFirstFirmwareRead >= stack.start;
    if (near && stack.end >= sp) learned = std::min(learned.value_or(UINT64_MAX), stack.end);
  }
  const Address limit = std::min(firmware.stack_limit(sp).value_or(UINT64_MAX), ram->range.end);
  return {sp, std::min({learned.value_or(sp + kFirstFirmwareRead), limit, sp + kLargestFirmwareRead})};
}

}  // namespace pmp
