#include "unwind/go_rules.h"

#include <algorithm>

namespace pmp {
namespace {

/// The register that has the stack pointer while the function reads the clock, if it is one that does.
Reg saved_sp_in(const GoTable::Entry& entry, const Arch& arch) {
  if (entry.function == "runtime.vdsoCall") return arch.go.saved_sp_in_vdso_call;
  const bool reads_clock =
      entry.function == "runtime.nanotime1" || entry.function == "runtime.walltime" || entry.function == "time.now";
  return reads_clock ? arch.go.saved_sp : kNoRegister;
}

}  // namespace

bool go_has_saved_sp(const GoTable::Entry& entry, CodePointer pc, Code& code) {
  constexpr uint64_t kLongestFunction = 1024;
  const Reg sp = code.arch().sp;
  const Reg saved_sp = saved_sp_in(entry, code.arch());
  if (saved_sp == kNoRegister || pc - entry.start.value > kLongestFunction) return false;
  bool saved = false;
  bool restored = false;
  const Instruction* instruction = nullptr;
  for (CodePointer at = entry.start.value; at < pc; at += instruction->size) {
    instruction = code.at(at);
    if (instruction == nullptr) return false;
    for (const Effect& effect : instruction->effects) {
      if (effect.kind != Effect::Kind::add || effect.amount != 0) continue;
      saved |= effect.reg == saved_sp && effect.base == sp;
      restored |= effect.reg == sp && effect.base == saved_sp;
    }
    // What follows the return is the way for a kernel that has no vDSO.
    if (instruction->flow == Instruction::Flow::ret) restored = false;
  }
  return saved && !restored;
}

Rule go_rule(const GoTable::Entry& entry, const Arch& arch, bool has_switched) {
  Rule rule;
  rule.source = Rule::Source::cfi;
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

std::vector<Rule> go_switch_rules(const GoTable& table, const GoTable::Entry& entry, const Arch& arch) {
  if (entry.function == "runtime.systemstack" || entry.function == "runtime.asmcgocall")
    return {{.source = Rule::Source::cfi, .switches = Rule::Switch::to_goroutine}};
  const Reg saved_sp = saved_sp_in(entry, arch);
  if (saved_sp == kNoRegister || !entry.frame_size) return {};
  // The stack pointer was saved behind the prologue, which is one instruction on ARM. There the table also counts what
  // the function later takes from the other stack.
  const auto body = arch.call_pushes_return_address() ? entry : table.at({entry.start.value + 4});
  Rule rule = go_rule(body.value_or(entry), arch, false);
  rule.switches = Rule::Switch::by_cfa;
  rule.cfa.base = saved_sp;
  return {rule};
}

uint32_t go_current_offset(const GoTable& table, Code& code) {
  const std::vector<ElfSymbol> functions = table.functions();
  const auto switcher = std::ranges::find(functions, "runtime.systemstack", &ElfSymbol::name);
  if (switcher == functions.end()) return 0;
  // All the other members that this function reads are within the first 16 words of their structures.
  const int64_t word = code.arch().word_size;
  const Instruction* instruction = nullptr;
  for (CodePointer at = switcher->address; at < switcher->address + switcher->size; at += instruction->size) {
    instruction = code.at(at);
    if (instruction == nullptr) break;
    for (const Effect& effect : instruction->effects) {
      const bool reads_member = effect.kind == Effect::Kind::load && effect.base != kNoRegister;
      if (reads_member && effect.amount > 16 * word && effect.amount < 128 * word)
        return static_cast<uint32_t>(effect.amount);
    }
  }
  return 0;
}

}  // namespace pmp
