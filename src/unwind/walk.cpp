#include "unwind/walk.h"

#include <algorithm>

#include "arch/cortex_m.h"
#include "unwind/expression.h"

namespace pmp {
namespace {

class Walker {
 public:
  Walker(AddressSpace& space, const std::vector<MemoryCopy>& copies, Walk& walk)
      : space_(space),
        arch_(space.arch()),
        memory_(copies, arch_.word_size),
        walk_(walk),
        bare_metal_(space.map().bare_metal) {}

  void run(const Registers& registers) {
    registers_ = registers;
    walk_.frames.assign(1, {&space_.site(registers.pc | (registers.thumb ? 1 : 0), false), false});
    if (arch_.has_thumb() && !registers.has(arch_.link)) correct_mode();
    walk_.used.assign(1, {sp(), sp()});
    walk_.end = registers.has(arch_.sp) ? StackEnd::unknown_code : StackEnd::no_register;
    if (walk_.frames[0].site->executable && registers.has(arch_.sp)) walk_.end = follow_rules();
    walk_.lacked_registers = walk_.end == StackEnd::no_register;
    if (walk_.end == StackEnd::no_rule && registers_.exception == cortex_m::kPendSv && leave_switcher()) return;
    if ((walk_.end == StackEnd::no_rule || walk_.end == StackEnd::no_register) && !at_exception_) scan();
  }

 private:
  enum class Outcome : uint8_t { stepped, finished, failed };
  /// The values of a rule's saved registers.
  using Restored = std::array<std::optional<uint64_t>, kRegisterCount + 2>;

  Address sp() const { return registers_.value[arch_.sp]; }

  /// A thread that was read without a stop is just behind a system call, in a mode that the kernel does not show.
  void correct_mode() {
    Site*& site = walk_.frames[0].site;
    if (site->module != nullptr && site->module->is_at_syscall(site->code.pointer ^ 1)) {
      site = &space_.site(registers_.pc | (registers_.thumb ? 0 : 1), false);
    }
  }

  StackEnd follow_rules() {
    while (walk_.frames.size() < kMaxFrames) {
      failure_ = StackEnd::no_rule;
      const Outcome outcome = step(*walk_.frames.back().site);
      if (outcome == Outcome::finished) return StackEnd::complete;
      if (outcome == Outcome::failed) return is_at_root() ? StackEnd::complete : failure_;
    }
    const Site& last = *walk_.frames.back().site;
    return last.table_rule && last.table_rule->outermost ? StackEnd::complete : StackEnd::too_deep;
  }

  /// Firmware has no common start for its tasks. They begin in a function that never returns, and that either keeps no
  /// return address or was given none.
  bool is_at_root() const {
    const Walk::Frame& last = walk_.frames.back();
    const bool in_task = registers_.exception == 0 && failure_ != StackEnd::short_copy && !last.scanned;
    return bare_metal_ && in_task && last.site->module != nullptr && last.site->module->never_returns(last.site->code);
  }

  Outcome step(Site& site) {
    if (site.table_rule && site.code.in_call && step_plainly(*site.table_rule)) return Outcome::stepped;
    if (site.table_rule) {
      const Outcome outcome = apply(*site.table_rule);
      if (outcome != Outcome::failed || failure_ == StackEnd::short_copy || at_exception_) return outcome;
    }
    for (const Rule& rule : site.other_rules()) {
      // If the frame may simply not have been copied, a guess could only find a stale address.
      if (rule.source == Rule::Source::guess && failure_ == StackEnd::short_copy) break;
      const Outcome outcome = apply(rule);
      if (outcome != Outcome::failed || at_exception_) return outcome;
    }
    const bool has_code = site.module != nullptr && site.module->module().binary() != nullptr;
    return has_code ? Outcome::failed : follow_frame_pointer();
  }

  /// What apply() does, several times faster, for the rule that nearly every call has: a register plus an offset, and
  /// slots from there. False, with nothing changed, if anything is out of the ordinary.
  bool step_plainly(const Rule& rule) {
    const auto is_slot = [](const Place& place) { return place.kind == Place::Kind::memory && place.base == kCfa; };
    if (rule.outermost || rule.interrupted || bare_metal_ || rule.cfa.kind != Place::Kind::value ||
        rule.cfa.base == kCfa || !registers_.has(rule.cfa.base) || !is_slot(rule.return_address) ||
        !std::all_of(rule.saved.begin(), rule.saved.end(),
                     [&](const auto& saved) { return saved.reg < kRegisterCount && is_slot(saved.place); })) {
      return false;
    }
    const Address cfa = offset_by(registers_.value[rule.cfa.base], rule.cfa.offset + rule.cfa_addend);
    const auto word = memory_.word(offset_by(cfa, rule.return_address.offset));
    if (cfa <= sp() || !word) return false;
    const Address pointer = space_.unsigned_pointer(*word);
    Site& caller = space_.site(pointer, true);
    if (!caller.plausible) return false;
    registers_.known &= arch_.callee_saved;
    registers_.set(arch_.sp, cfa);
    for (const auto& [reg, place] : rule.saved) {
      registers_.known &= ~bit(reg);
      if (const auto value = memory_.word(offset_by(cfa, place.offset))) registers_.set(reg, *value);
    }
    registers_.pc = arch_.untagged(pointer);
    walk_.frames.emplace_back().site = &caller;
    walk_.used.back().end = cfa;
    return true;
  }

  /// For code that we can't read. ARM's compilers agree on no frame record, so there it is of no use.
  Outcome follow_frame_pointer() {
    if (arch_.has_thumb()) return Outcome::failed;
    const int64_t word = arch_.word_size;
    const Reg fp = arch_.frame_pointers[0];
    Rule rule;
    rule.cfa = Place::value(fp, arch_.is_riscv() ? 0 : 2 * word);
    rule.return_address = Place::memory(kCfa, -word);
    rule.saved = {{fp, Place::memory(kCfa, -2 * word)}};
    return apply(rule);
  }

  std::optional<uint64_t> value_of(const Place& place, const Rule& rule, Address cfa, StackEnd& failure) const {
    std::optional<uint64_t> value;
    if (place.kind == Place::Kind::unknown) return value;
    if (place.kind == Place::Kind::expression || place.kind == Place::Kind::expression_memory) {
      value = evaluate(rule.expressions[static_cast<size_t>(place.offset)], arch_, registers_, cfa, memory_);
    } else if (place.base == kCfa || registers_.has(place.base)) {
      value = offset_by(place.base == kCfa ? cfa : registers_.value[place.base], place.offset) & arch_.word_mask();
    } else if (place.base != arch_.link || !walk_.frames.back().site->code.in_call) {
      failure = StackEnd::no_register;
    }
    if (!value || place.kind == Place::Kind::value || place.kind == Place::Kind::expression) return value;
    const auto word = memory_.word(*value);
    if (!word && rule.source != Rule::Source::guess && is_on_stack(*value)) failure = StackEnd::short_copy;
    return word;
  }

  bool is_on_stack(Address address) const {
    const Mapping* mapping = space_.map().find(sp());
    return address >= sp() && (mapping == nullptr || mapping->range.contains(address));
  }

  Outcome apply(const Rule& rule) {
    if (rule.outermost) return Outcome::finished;
    const auto base = value_of(rule.cfa, rule, 0, failure_);
    if (!base) return Outcome::failed;
    const Address cfa = offset_by(*base, rule.cfa_addend);
    const bool exact = !walk_.frames.back().site->code.in_call;
    if (!rule.interrupted && (cfa < sp() || (cfa == sp() && !exact))) return Outcome::failed;
    auto word = value_of(rule.return_address, rule, cfa, failure_);
    // In an epilogue the tables may still name the slot that the link register was just popped from.
    if (!word && exact && rule.return_address.kind == Place::Kind::memory && registers_.has(arch_.link) &&
        rule.return_address.base == kCfa && offset_by(cfa, rule.return_address.offset) < sp()) {
      word = registers_.value[arch_.link];
    }
    if (!word) return Outcome::failed;
    Address pointer = space_.unsigned_pointer(*word);
    const bool sure = rule.source != Rule::Source::guess;
    const bool may_end = sure && registers_.exception == 0 && !(bare_metal_ && rule.interrupted);
    // OpenOCD gives zeros for a read that has failed, and those are no end.
    // A core comes out of reset with all ones in lr, and some switchers start their tasks with an EXC_RETURN there.
    const bool special = arch_.is_cortex_m() && cortex_m::is_exception_return(pointer);
    if (may_end && (special || (pointer == 0 && (bare_metal_ ? !memory_.has_blank_copy() : !exact))))
      return finish_at(cfa);

    Restored restored;
    for (size_t i = 0; i < std::min(rule.saved.size(), restored.size()); ++i) {
      const auto& [reg, place] = rule.saved[i];
      StackEnd ignored{};
      restored[i] = value_of(place, rule, cfa, ignored);
      if (!restored[i] && exact && place.kind == Place::Kind::memory && registers_.has(reg)) {
        restored[i] = registers_.value[reg];  // Popped already.
      }
      if (reg == RegisterLayout::kStatus && (restored[i].value_or(0) & arch_.thumb_status_bit) != 0) pointer |= 1;
    }
    if (special && registers_.exception != 0) {
      restore(rule, restored, cfa);
      return leave_exception(pointer);
    }

    Site& caller = space_.site(pointer, !rule.interrupted);
    // What a switcher gives a task to return to may happen to lie behind a call that never returns.
    const bool made_up = bare_metal_ && may_end && !rule.interrupted && caller.plausible && caller.starts_function &&
                         !could_call(caller, *walk_.frames.back().site);
    if (!caller.plausible || made_up) {
      // makecontext() has a coroutine "return" to the start of a function, and so do task switchers.
      const bool coroutine = (bare_metal_ ? may_end : rule.source == Rule::Source::cfi) && caller.module != nullptr &&
                             caller.module->starts_function(caller.code.pointer);
      return coroutine ? finish_at(cfa) : Outcome::failed;
    }
    const Address callee_sp = sp();
    restore(rule, restored, cfa);
    registers_.pc = arch_.untagged(pointer);
    walk_.frames.push_back({&caller, false});
    note_use(rule, cfa, callee_sp);
    return Outcome::stepped;
  }

  void restore(const Rule& rule, const Restored& restored, Address cfa) {
    registers_.known &= arch_.callee_saved;
    registers_.set(arch_.sp, cfa);
    for (size_t i = 0; i < std::min(rule.saved.size(), restored.size()); ++i) {
      const Reg reg = rule.saved[i].reg;
      if (reg >= kRegisterCount) continue;
      registers_.known &= ~bit(reg);
      if (restored[i]) registers_.set(reg, *restored[i]);
    }
  }

  /// Does what a Cortex-M does on a jump to `exc_return`: pops the frame that it pushed on entry.
  Outcome leave_exception(uint64_t exc_return) {
    at_exception_ = true;
    walk_.used.back().end = sp();
    Address start = sp();
    if (cortex_m::returns_to_process_stack(exc_return)) {
      failure_ = StackEnd::no_register;
      if (!registers_.process_sp) return Outcome::failed;
      start = *std::exchange(registers_.process_sp, std::nullopt);
      walk_.used.push_back({start, start});
    }
    failure_ = StackEnd::short_copy;
    const auto word = [&](Address address) { return memory_.word(address); };
    if (!cortex_m::unstack(exc_return, start, word, registers_)) return Outcome::failed;
    failure_ = StackEnd::unknown_code;
    Site& interrupted = space_.site(registers_.pc | 1, false);
    if (!interrupted.executable) return Outcome::failed;
    walk_.frames.push_back({&interrupted, false});
    walk_.used.back().end = sp();
    at_exception_ = false;
    return Outcome::stepped;
  }

  /// A switcher may keep its EXC_RETURN with the task's registers, out of reach. It has interrupted a task, though.
  /// Of the frames without and with floating-point state, the one that leads further is taken.
  bool leave_switcher() {
    const Walk failed = walk_;
    const Registers at_failure = registers_;
    Walk best = failed;
    for (const uint64_t exc_return : {cortex_m::kReturnToTask, cortex_m::kReturnToTaskWithFloats}) {
      registers_.known = bit(arch_.sp);
      if (leave_exception(exc_return) == Outcome::stepped) {
        walk_.frames.back().scanned = true;
        walk_.end = follow_rules();
        if (walk_.end == StackEnd::complete && walk_.frames.size() > best.frames.size()) best = walk_;
      }
      walk_ = failed;
      registers_ = at_failure;
      at_exception_ = false;
    }
    walk_ = std::move(best);
    return walk_.end == StackEnd::complete;
  }

  Outcome finish_at(Address cfa) {
    walk_.used.back().end = cfa;
    return Outcome::finished;
  }

  void note_use(const Rule& rule, Address cfa, Address callee_sp) {
    constexpr uint64_t kSignalContext = 512;
    constexpr uint64_t kLargestSignalFrame = 16 << 10;
    if (rule.interrupted && sp() - callee_sp > kLargestSignalFrame) {
      walk_.used.back().end = (rule.source == Rule::Source::signal ? cfa : callee_sp) + kSignalContext;
      walk_.used.push_back({sp(), sp()});
    }
    walk_.used.back().end = sp();
  }

  /// Whether the call before `caller` can have led to the function of `callee`.
  static bool could_call(const Site& caller, const Site& callee) {
    if (caller.module == nullptr || !caller.code.in_call) return false;
    Code& code = caller.module->code();
    const auto call = code.call_before(caller.code.pointer);
    if (!call) return false;
    const auto target = code.call_target(*call);
    if (!target) return true;
    if (callee.module == nullptr) return false;
    const auto start = callee.module->function_start(callee.code.lookup(code.arch()));
    if (code.in_plt(*target)) {
      // A library's inner functions are not called from outside: that address is of a frame further up.
      return caller.module != callee.module && start &&
             callee.module->module().symbols().starting_at({*start}) != nullptr;
    }
    return caller.module == callee.module && start == code.arch().untagged(*target);
  }

  /// The last resort: looks up the stack for a return address from which the rules lead all the way to the end.
  void scan() {
    constexpr uint64_t kMaxWords = 1024;
    const Walk failed = walk_;
    const Registers at_failure = registers_;
    for (uint64_t i = 0; i < kMaxWords; ++i) {
      const Address slot = at_failure.value[arch_.sp] + i * arch_.word_size;
      const auto word = memory_.word(slot);
      if (!word) break;
      Site& caller = space_.site(space_.unsigned_pointer(*word), true);
      if (!caller.plausible || !could_call(caller, *failed.frames.back().site)) continue;
      // AArch64 keeps the return address at the bottom of the frame, the others at its top.
      const uint64_t slack = &arch_ == &arch_aarch64() ? 32 : 1;
      for (uint64_t above = 1; above <= slack; above += 2) {
        registers_ = at_failure;
        registers_.known = 0;
        registers_.set(arch_.sp, slot + above * arch_.word_size);
        registers_.pc = arch_.untagged(space_.unsigned_pointer(*word));
        walk_.frames.push_back({&caller, true});
        walk_.end = follow_rules();
        if (walk_.end == StackEnd::complete) return;
        walk_ = failed;
        at_exception_ = false;
      }
    }
  }

  AddressSpace& space_;
  const Arch& arch_;
  StackMemory memory_;
  Walk& walk_;
  bool bare_metal_;
  /// The walk has got as far as an exception's frame, and no further. No other rule could do better.
  bool at_exception_ = false;
  Registers registers_;
  StackEnd failure_ = StackEnd::no_rule;
};

}  // namespace

void unwind(AddressSpace& space, const Registers& registers, const std::vector<MemoryCopy>& copies, Walk& walk) {
  Walker(space, copies, walk).run(registers);
}

}  // namespace pmp
