#include "memory/go_runtime.h"

#include <algorithm>

namespace pmp {
namespace {

// The words of an `m` among which `curg` is looked for. In Go 1.19 it is word 24 on 64-bit CPUs, and 27 on ARM.
constexpr size_t kFirstCurrentWord = 16;
constexpr size_t kLastCurrentWord = 31;

}  // namespace

bool GoRuntime::need(Range range) {
  if (memory_.word(range.start) && memory_.word(range.end - word_)) return true;
  const bool has_failed = std::ranges::count(copies_, range.start, &MemoryCopy::start) != 0;
  if (range.start != 0 && !has_failed && !missing_) missing_ = range;
  return false;
}

/// In every version, a `g` begins with its stack's bounds, two guards, its panics, its deferred calls, its `m`, and its
/// saved stack pointer and pc.
std::optional<GoRuntime::Header> GoRuntime::header_at(Address goroutine) {
  if (!need({goroutine, goroutine + 9 * word_})) return std::nullopt;
  const auto member = [&](size_t index) { return word_at(goroutine + index * word_); };
  return Header{{{member(0), member(1)}, member(7), member(8)}, member(6)};
}

void GoRuntime::identify(GoThread& thread, Address goroutine, Address sp) {
  const auto given = thread.machine == 0 ? header_at(goroutine) : std::nullopt;
  const uint64_t last_needed = thread.current_offset != 0 ? thread.current_offset : kLastCurrentWord * word_;
  if (!given || !need({given->machine, given->machine + last_needed + word_})) return;
  // An `m` begins with the `g` of the system stack.
  const auto system = header_at(word_at(given->machine));
  if (!system || system->machine != given->machine) return;
  // In its first instructions, a new thread's register still points to a goroutine of the thread that started it.
  if (!given->goroutine.stack.contains(sp) && !system->goroutine.stack.contains(sp)) return;
  thread.machine = given->machine;
  thread.system_stack = system->goroutine.stack;
}

/// From the end, as an earlier member may have the `g` of the stack for signals.
uint32_t GoRuntime::guess_current_offset(const GoThread& thread) {
  for (size_t index = kLastCurrentWord; index >= kFirstCurrentWord; --index) {
    const auto header = header_at(word_at(thread.machine + index * word_));
    if (header && header->machine == thread.machine) return static_cast<uint32_t>(index * word_);
  }
  return 0;
}

std::optional<GoRuntime::Goroutine> GoRuntime::current(const GoThread& thread) {
  const Address slot = thread.machine + thread.current_offset;
  if (thread.machine == 0 || thread.current_offset == 0 || !need({slot, slot + word_})) return std::nullopt;
  const auto header = header_at(word_at(slot));
  return header && header->machine == thread.machine ? std::optional(header->goroutine) : std::nullopt;
}

std::optional<Range> GoRuntime::next_copy(GoThread thread, Address goroutine, Address sp) {
  constexpr uint64_t kMostOfLeftStack = 64 << 10;
  if (thread.current_offset == 0 && thread.machine == 0) return std::nullopt;
  identify(thread, goroutine, sp);
  // The register leads to the stack in use, also that for signals, unless C code has put something else there.
  // The start of that stack has been copied.
  const auto running = thread.system_stack.contains(sp) ? std::nullopt : header_at(goroutine);
  const bool is_own = running && thread.machine != 0 && running->machine == thread.machine;
  if (is_own && running->goroutine.stack.contains(sp + word_)) need({sp + word_, running->goroutine.stack.end});
  // Its saved stack pointer is out of date while it reads the clock, so the whole stack is taken.
  if (const auto left = current(thread); left && !left->stack.empty() && !left->stack.contains(sp))
    need({left->stack.end - std::min(left->stack.size(), kMostOfLeftStack), left->stack.end});
  return missing_;
}

}  // namespace pmp
