#include "capture/stack_plan.h"

#include <algorithm>

namespace pmp {
namespace {

constexpr uint64_t kAboveOutermost = 64;
/// How much deeper than ever seen an interrupted stack is taken to be.
constexpr uint64_t kBelowLowest = 8 << 10;

Address below(Address address, uint64_t distance, Address floor) {
  return address < floor || address - floor < distance ? floor : address - distance;
}

void remember(StackHint& hint, Range used, bool for_signals) {
  constexpr size_t kMaxStacks = 64;
  for (StackHint::Known& known : hint.stacks) {
    if (known.range.end != used.end) continue;
    known.range.start = std::min(known.range.start, used.start);
    if (!for_signals) hint.home = known.range;
    return;
  }
  if (hint.stacks.size() == kMaxStacks) hint.stacks.erase(hint.stacks.begin());
  hint.stacks.push_back({used, for_signals});
  if (!for_signals) hint.home = used;
}

/// Most goroutines use less of their stack. The rest takes further reads, in which the runtime says where it ends.
constexpr uint64_t kOfGoroutine = 4 << 10;

bool is_on_goroutine_stack(const StackHint& hint, Address sp) {
  return hint.go.machine != 0 && !hint.go.system_stack.contains(sp);
}

}  // namespace

Address goroutine_in(const Arch& arch, const Registers& registers) {
  return registers.has(arch.go.goroutine) ? registers.value[arch.go.goroutine] : 0;
}

Range StackPlan::mapping_of(Address sp) const {
  const auto at = std::partition_point(map->mappings.begin(), map->mappings.end(),
                                       [&](const Mapping& mapping) { return mapping.range.end <= sp; });
  if (at == map->mappings.end()) return {};
  if (at->range.contains(sp)) return at->range;
  const bool grown = at->path == "[stack]" && at->range.start - sp < (uint64_t{64} << 20);
  return grown ? Range{sp & ~uint64_t{4095}, at->range.end} : Range{};
}

std::vector<Range> StackPlan::ranges(Address sp) const {
  constexpr uint64_t kOfUnknownMapping = 64 << 10;
  constexpr uint64_t kOfUnknownStack = 1 << 20;
  const Range mapping = mapping_of(sp);
  if (mapping.empty()) return {{sp, sp + kOfUnknownMapping}};
  if (is_on_goroutine_stack(hint, sp))
    return {{below(sp, red_zone, mapping.start), std::min(sp + kOfGoroutine, mapping.end)}};

  const StackHint::Known* best = nullptr;
  for (const StackHint::Known& known : hint.stacks) {
    const bool near = !known.for_signals || sp + kBelowLowest > known.range.start;
    if (near && known.range.end >= sp && mapping.contains(known.range.end - 1) &&
        (best == nullptr || known.range.end < best->range.end)) {
      best = &known;
    }
  }
  const bool is_main = mapping.contains(start_stack) && sp <= start_stack;
  Address top = is_main ? start_stack + kAboveOutermost : sp + kOfUnknownStack;
  if (hint.go.system_stack.contains(sp) && !is_main) top = hint.go.system_stack.end + kOfGoroutine;
  if (best != nullptr) top = best->range.end + kAboveOutermost;
  std::vector<Range> ranges{{below(sp, red_zone, mapping.start), std::min({top, mapping.end, sp + kMaxStackCopy})}};

  const Range home = hint.home.start == 0 ? Range{start_stack, start_stack} : hint.home;
  const Range home_mapping = mapping_of(home.start);
  const bool on_signal_stack = best != nullptr ? best->for_signals : home_mapping.end != mapping.end;
  if (on_signal_stack && !home_mapping.empty()) {
    const Address start = below(home.start, kBelowLowest, home_mapping.start);
    const Address end = home.empty() ? start + kOfUnknownStack : home.end + kAboveOutermost;
    ranges.push_back({start, std::min({end, home_mapping.end, start + kMaxStackCopy})});
  }
  return ranges;
}

std::optional<Range> StackPlan::further_range(const Arch& arch, const Registers& registers,
                                              const std::vector<MemoryCopy>& copies) const {
  const Address sp = registers.value[arch.sp];
  const auto ends_in_first_copy = [&](const StackHint::Known& known) {
    return !known.for_signals && known.range.end - sp < kOfGoroutine;
  };
  if (is_on_goroutine_stack(hint, sp) && std::ranges::any_of(hint.stacks, ends_in_first_copy)) return std::nullopt;
  std::optional<Range> next =
      GoRuntime(copies, arch.word_size, arch.byte_order).next_copy(hint.go, goroutine_in(arch, registers), sp);
  if (next && next->size() > kMaxStackCopy) next->end = next->start + kMaxStackCopy;
  return next;
}

void StackHints::learn(int tid, const GoThread& go) {
  const std::scoped_lock lock(mutex_);
  hints_[tid].go = go;
  go_current_offset_ = go.current_offset;
  hints_[tid].needs_registers = true;
}

void StackHints::learn(int tid, const std::vector<Range>& used, Result result) {
  const std::scoped_lock lock(mutex_);
  StackHint& hint = hints_[tid];
  if (result == Result::registers_missing) hint.needs_registers = true;
  for (size_t i = 0; i + 1 < used.size(); ++i) remember(hint, used[i], true);
  if (result == Result::whole) remember(hint, used.back(), false);
  if (result != Result::copy_too_short) return;
  if (used.size() > 1) {
    hint.home = {used.back().start, used.back().start};
  } else if (used[0].end > used[0].start) {
    // The top that we took for this stack's was another's.
    const auto next_top = std::min_element(hint.stacks.begin(), hint.stacks.end(), [&](const auto& a, const auto& b) {
      return a.range.end - used[0].start < b.range.end - used[0].start;
    });
    if (next_top != hint.stacks.end()) hint.stacks.erase(next_top);
  }
}

StackHint StackHints::of(int tid) const {
  const std::scoped_lock lock(mutex_);
  const auto found = hints_.find(tid);
  StackHint hint = found == hints_.end() ? StackHint{} : found->second;
  if (hint.stacks.empty() && hint.go.current_offset == 0) hint.go.current_offset = go_current_offset_;
  return hint;
}

void StackHints::set(int tid, StackHint hint) {
  const std::scoped_lock lock(mutex_);
  if (hint.go.current_offset != 0) go_current_offset_ = hint.go.current_offset;
  hints_[tid] = std::move(hint);
}

void StackHints::forget(int tid) {
  const std::scoped_lock lock(mutex_);
  hints_.erase(tid);
}

}  // namespace pmp
