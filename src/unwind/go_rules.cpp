#include "unwind/go_rules.h"

namespace pmp {

Rule go_rule(const GoTable::Entry& entry, const Arch& arch, bool in_call) {
  Rule rule;
  rule.source = Rule::Source::cfi;
  const bool has_switched = entry.switches_stacks && in_call;
  // These give the goroutine up, and begin anew on the thread's own stack.
  const bool leaves_goroutine = entry.function == "runtime.mcall" || entry.function == "runtime.morestack";
  rule.outermost = entry.is_outermost || (has_switched && leaves_goroutine);
  if (has_switched || !entry.frame_size) return rule;
  // The runtime's signal handler makes it look as if the interrupted code had called this.
  rule.interrupted = entry.function == "runtime.asyncPreempt" && arch.call_pushes_return_address();
  if (arch.call_pushes_return_address()) {
    rule.cfa = Place::value(arch.sp, *entry.frame_size + arch.word_size);
    rule.return_address = Place::memory(kCfa, -int64_t{arch.word_size});
  } else {
    rule.cfa = Place::value(arch.sp, *entry.frame_size);
    rule.return_address = *entry.frame_size == 0 ? Place::value(arch.link) : Place::memory(kCfa, -*entry.frame_size);
  }
  return rule;
}

}  // namespace pmp
