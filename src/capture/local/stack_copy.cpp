#include "capture/local/stack_copy.h"

#include <algorithm>
#include <iterator>

namespace pmp {
namespace {

/// Finds a thread in the structures of Go's runtime, for the time until the unwinder has done so. Over a slow link that
/// takes seconds, in which each stop would copy a megabyte of the heap for a stack and still miss the goroutine's.
class GoThreadSearch {
 public:
  GoThreadSearch(const StackPlan& plan, const Arch& arch, const Registers& registers, const MemoryReader& read)
      : plan_(plan), arch_(arch), registers_(registers), read_(read) {}

  /// Gives the plan's own hint if the thread is not Go's. `evidence` gets what the unwinder needs to find the same.
  GoThread run(std::vector<MemoryCopy>& evidence) const {
    GoThread thread = plan_.hint.go;
    for (const Address goroutine : possible_goroutines()) {
      std::vector<MemoryCopy> copies;
      read_for(copies, [&](GoRuntime& runtime) { runtime.identify(thread, goroutine, sp()); });
      if (thread.machine == 0) continue;
      evidence = copies;
      if (thread.current_offset == 0)
        read_for(copies, [&](GoRuntime& runtime) { thread.current_offset = runtime.guess_current_offset(thread); });
      break;
    }
    return thread;
  }

 private:
  Address sp() const { return registers_.value[arch_.sp]; }

  /// The vDSO may use the goroutine's register for something else, and has then saved it on the stack.
  std::vector<Address> possible_goroutines() const {
    constexpr size_t kWordsOfVdso = 32;
    std::vector<Address> found{goroutine_in(arch_, registers_)};
    const Mapping* code = plan_.map->find(registers_.pc);
    if (code == nullptr || !code->is_vdso()) return found;
    const Range frames{sp(), sp() + kWordsOfVdso * arch_.word_size};
    const Bytes words = read_(frames);
    for (size_t at = 0; at + arch_.word_size <= words.size(); at += arch_.word_size) {
      const Address word = load_number(&words[at], arch_.word_size, arch_.byte_order);
      const Mapping* mapping = plan_.map->find(word);
      if (mapping != nullptr && mapping->inode == 0 && !frames.contains(word)) found.push_back(word);
    }
    return found;
  }

  /// Repeats `step` until it finds all that it needs in `copies`.
  void read_for(std::vector<MemoryCopy>& copies, const std::function<void(GoRuntime&)>& step) const {
    while (true) {
      GoRuntime runtime(copies, arch_.word_size, arch_.byte_order);
      step(runtime);
      const std::optional<Range> missing = runtime.missing();
      if (!missing) return;
      copies.push_back({missing->start, read_(*missing)});
    }
  }

  const StackPlan& plan_;
  const Arch& arch_;
  const Registers& registers_;
  const MemoryReader& read_;
};

std::vector<MemoryCopy> copy_as_planned(const StackPlan& plan, const Arch& arch, const Registers& registers,
                                        const MemoryReader& read, std::vector<MemoryCopy> evidence) {
  std::vector<MemoryCopy> copies;
  for (const Range& range : plan.ranges(registers.value[arch.sp])) copies.push_back({range.start, read(range)});
  std::ranges::move(evidence, std::back_inserter(copies));
  while (const auto range = plan.further_range(arch, registers, copies)) copies.push_back({range->start, read(*range)});
  return copies;
}

}  // namespace

std::vector<MemoryCopy> copy_stacks(const StackPlan& plan, const Arch& arch, const Registers& registers,
                                    const MemoryReader& read) {
  if (!plan.runs_go || plan.hint.go.machine != 0) return copy_as_planned(plan, arch, registers, read, {});
  StackPlan informed = plan;
  std::vector<MemoryCopy> evidence;
  informed.hint.go = GoThreadSearch(plan, arch, registers, read).run(evidence);
  return copy_as_planned(informed, arch, registers, read, std::move(evidence));
}

}  // namespace pmp
