#include "capture/learned_stacks.h"

#include <algorithm>

namespace pmp {
namespace {

/// On bare metal, tasks and handlers share stacks, so all hints are kept under one id that no thread has.
constexpr int kAnyTask = -1;

}  // namespace

void learn_stacks(StackHints& hints, const Snapshot& snapshot, const std::vector<Range>& used,
                  StackHints::Result result) {
  if (!snapshot.map->bare_metal) return hints.learn(snapshot.tid, used, result);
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
    for (const Range& known : bare_metal_stacks(hints)) {
      if (known.end >= sp && known.end <= end) hints.learn(kAnyTask, {{sp, end + 1}}, Result::copy_too_short);
    }
    hints.learn(kAnyTask, {{sp, sp + std::max(4 * (end - sp), kFirstBareMetalRead)}}, Result::whole);
  }
}

std::vector<Range> bare_metal_stacks(const StackHints& hints) {
  std::vector<Range> stacks;
  for (const StackHint::Known& known : hints.of(kAnyTask).stacks) stacks.push_back(known.range);
  return stacks;
}

}  // namespace pmp
