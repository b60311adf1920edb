#include "unwind/walk.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "unwind/expression.h"

namespace pmp {
namespace {

class Walker {
 public:
  Walker(AddressSpace& space, const std::vector<MemoryCopy>& copies, Walk& walk)
      : space_(space),
        arch_(space.arch()),
        exceptions_(arch_.bare_metal.exceptions),
        memory_(copies, arch_.word_size, arch_.byte_order),
        go_(copies, arch_.word_size, arch_.byte_order),
        walk_(walk),
        bare_metal_(space.map().bare_metal) {}

  void run(const Registers& registers) {
    registers_ = registers;
    walk_.frames.assign(1, {&site_at_pc(), false});
    if (arch_.mode_bit != 0 && !registers.has(arch_.link)) correct_mode();
    walk_.used.assign(1, {sp(), sp()});
    walk_.on_interrupt_stack = false;
    walk_.end = registers.has(arch_.sp) ? StackEnd::unknown_code : StackEnd::no_register;
    identify_go_thread();
    if (walk_.frames[0].site->executable && registers.has(arch_.sp)) walk_.end = follow_rules();
    if (system_stack_end_) walk_.used.back().end = *system_stack_end_;
    walk_.lacked_registers = walk_.end == StackEnd::no_register;
    if (walk_.end != StackEnd::complete && is_new_thread(registers)) {
      walk_.frames.resize(1);
      walk_.end = StackEnd::complete;
      return;
    }
    if (walk_.end != StackEnd::complete && is_at_top_of_interrupt_stack()) {
      walk_.on_interrupt_stack = true;
      walk_.end = StackEnd::complete;
    }
    if (walk_.end == StackEnd::no_rule && is_in_task_switch() && leave_task_switch()) return;
    if ((walk_.end == StackEnd::no_rule || walk_.end == StackEnd::no_register) && !at_exception_) scan();
  }

 private:
  enum class Outcome : uint8_t { stepped, finished, failed };

  /// The caller's values of the registers that a rule lists.
  struct Restored {
    std::array<uint64_t, kRegisterCount> value{};
    RegisterSet listed = 0;
    RegisterSet found = 0;
    bool thumb = false;  ///< A saved status register says so.
  };

  Address sp() const { return registers_.value[arch_.sp]; }
  Site& site_at_pc() { return space_.site(registers_.pc | (registers_.thumb ? arch_.mode_bit : 0), false); }
  /// The current frame's pc is where it was stopped or interrupted, and not a return address.
  bool has_exact_pc() const { return !walk_.frames.back().site->code.in_call; }
  bool is_in_handler() const { return registers_.exception != 0; }
  bool is_in_task_switch() const { return exceptions_ && registers_.exception == exceptions_->task_switch; }
  bool is_exception_return(uint64_t word) const { return exceptions_ && exceptions_->is_exception_return(word); }

  /// clone() returns 0 to the new thread, whose stack is still empty. The tables there are the parent's, or missing.
  bool is_new_thread(const Registers& first) const {
    const Site& site = *walk_.frames[0].site;
    return !bare_metal_ && site.module != nullptr && first.has(arch_.syscall_result) &&
           first.value[arch_.syscall_result] == 0 && site.module->may_begin_thread(site.code.pointer);
  }

  /// A thread that was read without a stop is just behind a system call, in a mode that the kernel does not show.
  void correct_mode() {
    Site*& site = walk_.frames[0].site;
    if (site->module != nullptr && site->module->is_at_syscall(site->code.pointer ^ arch_.mode_bit)) {
      site = &space_.site(registers_.pc | (registers_.thumb ? 0 : arch_.mode_bit), false);
    }
  }

  void identify_go_thread() {
    if (!registers_.has(arch_.go.goroutine)) return;
    if (ModuleRules* module = walk_.frames[0].site->module; module != nullptr && walk_.go.current_offset == 0)
      walk_.go.current_offset = module->go_current_offset();
    if (walk_.go.current_offset != 0) go_.identify(walk_.go, registers_.value[arch_.go.goroutine], sp());
  }

  /// The runtime has left the goroutine as if it were in the function runtime.systemstack_switch.
  Outcome return_to_goroutine() {
    const auto goroutine = system_stack_end_ ? std::nullopt : go_.current(walk_.go);
    if (!goroutine || !goroutine->stack.contains(goroutine->sp)) return Outcome::failed;
    Site& parked = space_.site(goroutine->pc, false);
    if (!parked.table_rule) return Outcome::failed;
    system_stack_end_ = sp();
    registers_.known = 0;
    registers_.set(arch_.sp, goroutine->sp);
    walk_.frames.push_back({&parked, false});
    return Outcome::stepped;
  }

  StackEnd follow_rules() {
    while (walk_.frames.size() < kMaxFrames) {
      failure_ = StackEnd::no_rule;
      const Outcome outcome = step(*walk_.frames.back().site);
      if (outcome == Outcome::finished) return StackEnd::complete;
      if (outcome == Outcome::failed) return is_at_task_entry() ? StackEnd::complete : failure_;
    }
    const Site& last = *walk_.frames.back().site;
    return last.table_rule && last.table_rule->outermost ? StackEnd::complete : StackEnd::too_deep;
  }

  /// Firmware has no common start for its tasks. They begin in a function that never returns, and that either keeps no
  /// return address or was given none.
  bool is_at_task_entry() const {
    const Walk::Frame& last = walk_.frames.back();
    const bool in_task = !is_in_handler() && failure_ != StackEnd::short_copy && !last.scanned;
    return bare_metal_ && in_task && last.site->module != nullptr && last.site->module->never_returns(last.site->code);
  }

  /// A handler's stack is whole there. The code that it has interrupted is on another stack, which was not copied.
  bool is_at_top_of_interrupt_stack() const {
    const Site& last = *walk_.frames.back().site;
    return bare_metal_ && last.module != nullptr && last.module->may_switch_to_interrupt_stack(last.code);
  }

  Outcome step(Site& site) {
    if (site.table_rule && site.code.in_call && take_common_step(*site.table_rule)) return Outcome::stepped;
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
  bool take_common_step(const Rule& rule) {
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

  /// For code that we can't read.
  Outcome follow_frame_pointer() {
    if (!arch_.frame_record) return Outcome::failed;
    const auto [caller_sp, return_address, caller_fp] = *arch_.frame_record;
    const int64_t word = arch_.word_size;
    const Reg fp = arch_.frame_pointers[0];
    Rule rule;
    rule.cfa = Place::value(fp, caller_sp * word);
    rule.return_address = Place::memory(kCfa, (return_address - caller_sp) * word);
    rule.saved = {{fp, Place::memory(kCfa, (caller_fp - caller_sp) * word)}};
    return apply(rule);
  }

  std::optional<uint64_t> value_of(const Place& place, const Rule& rule, Address cfa, StackEnd& failure) const {
    std::optional<uint64_t> value;
    if (place.kind == Place::Kind::unknown) return value;
    if (place.kind == Place::Kind::expression || place.kind == Place::Kind::expression_memory) {
      value = evaluate(rule.expressions[static_cast<size_t>(place.offset)], arch_, registers_, cfa, memory_);
    } else if (place.base == kCfa || registers_.has(place.base)) {
      value = offset_by(place.base == kCfa ? cfa : registers_.value[place.base], place.offset) & arch_.word_mask();
    } else if (place.base != arch_.link || has_exact_pc()) {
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

  /// Steps to the caller by `rule`.
  Outcome apply(const Rule& rule) {
    if (rule.outermost) return Outcome::finished;
    if (rule.switches == Rule::Switch::to_goroutine) return return_to_goroutine();
    const auto cfa = cfa_by(rule);
    const auto return_address = cfa ? return_address_by(rule, *cfa) : std::nullopt;
    if (!return_address) return Outcome::failed;
    if (marks_end_of_stack(rule, *return_address)) return finish_at(*cfa);

    const Restored restored = saved_registers_by(rule, *cfa);
    if (is_in_handler() && is_exception_return(*return_address)) {
      restore(restored, *cfa);
      return leave_exception(*return_address);
    }
    const Address pointer = *return_address | (restored.thumb ? arch_.mode_bit : 0);
    Site& caller = space_.site(pointer, !rule.interrupted);
    if (!caller.plausible || is_made_up_by_rtos(rule, caller)) {
      return starts_coroutine(rule, caller) ? finish_at(*cfa) : Outcome::failed;
    }
    const Address callee_sp = sp();
    if (rule.switches == Rule::Switch::by_cfa && !walk_.go.system_stack.contains(*cfa)) system_stack_end_ = callee_sp;
    restore(restored, *cfa);
    registers_.pc = arch_.untagged(pointer);
    walk_.frames.push_back({&caller, false});
    note_stack_use(rule, *cfa, callee_sp);
    return Outcome::stepped;
  }

  /// The stack pointer must rise, except out of a leaf function, and into interrupted code on another stack.
  std::optional<Address> cfa_by(const Rule& rule) {
    const auto base = value_of(rule.cfa, rule, 0, failure_);
    if (!base) return std::nullopt;
    const Address cfa = offset_by(*base, rule.cfa_addend);
    const bool may_be_anywhere = rule.interrupted || rule.switches == Rule::Switch::by_cfa;
    return may_be_anywhere || cfa > sp() || (cfa == sp() && has_exact_pc()) ? std::optional(cfa) : std::nullopt;
  }

  std::optional<Address> return_address_by(const Rule& rule, Address cfa) {
    auto word = value_of(rule.return_address, rule, cfa, failure_);
    if (!word && was_just_popped(rule.return_address, cfa) && registers_.has(arch_.link)) {
      word = registers_.value[arch_.link];
    }
    return word ? std::optional(space_.unsigned_pointer(*word)) : std::nullopt;
  }

  /// In an epilogue the tables may still name a slot that is below the stack pointer by now.
  bool was_just_popped(const Place& slot, Address cfa) const {
    return has_exact_pc() && slot.kind == Place::Kind::memory && slot.base == kCfa &&
           offset_by(cfa, slot.offset) < sp();
  }

  Restored saved_registers_by(const Rule& rule, Address cfa) const {
    Restored restored;
    for (const auto& [reg, place] : rule.saved) {
      StackEnd ignored{};
      auto value = value_of(place, rule, cfa, ignored);
      if (!value && has_exact_pc() && place.kind == Place::Kind::memory && registers_.has(reg)) {
        value = registers_.value[reg];  // Popped already.
      }
      if (reg == RegisterLayout::kStatus) restored.thumb = (value.value_or(0) & arch_.thumb_status_bit) != 0;
      if (reg >= kRegisterCount) continue;
      restored.listed |= bit(reg);
      restored.found = value ? restored.found | bit(reg) : restored.found & ~bit(reg);
      restored.value[reg] = value.value_or(0);
    }
    return restored;
  }

  void restore(const Restored& restored, Address cfa) {
    registers_.known &= arch_.callee_saved;
    registers_.set(arch_.sp, cfa);
    registers_.known &= ~restored.listed;
    for (RegisterSet rest = restored.found; rest != 0; rest &= rest - 1) {
      const auto reg = static_cast<Reg>(std::countr_zero(rest));
      registers_.set(reg, restored.value[reg]);
    }
  }

  // Where stacks end without a rule that says so.

  /// A guess is no evidence for an end, and in firmware a handler has always interrupted something.
  bool may_be_outermost(const Rule& rule) const {
    return rule.source != Rule::Source::guess && !is_in_handler() && !(bare_metal_ && rule.interrupted);
  }

  bool marks_end_of_stack(const Rule& rule, Address return_address) const {
    if (!may_be_outermost(rule)) return false;
    // A core comes out of reset with an exception return in its link register, and some RTOSs start tasks so.
    if (is_exception_return(return_address)) return true;
    return return_address == 0 && (bare_metal_ ? !may_have_failed_read() : !has_exact_pc());
  }

  /// OpenOCD gives zeros for memory that it could not read.
  bool may_have_failed_read() const { return memory_.has_blank_copy(); }

  /// An RTOS gives a new task a function to return to, which may happen to lie behind a call that never returns.
  bool is_made_up_by_rtos(const Rule& rule, const Site& caller) const {
    return bare_metal_ && may_be_outermost(rule) && caller.starts_function &&
           !could_call(caller, *walk_.frames.back().site);
  }

  /// makecontext() has a coroutine "return" to the start of a function, and an RTOS does the same with a task.
  bool starts_coroutine(const Rule& rule, const Site& caller) const {
    const bool trusted = bare_metal_ ? may_be_outermost(rule) : rule.source == Rule::Source::cfi;
    return trusted && caller.module != nullptr && caller.module->starts_function(caller.code.pointer);
  }

  // Frames that the CPU has pushed by itself.

  /// Does what the CPU does on a jump to `exception_return`: pops the frame that it pushed on entry.
  Outcome leave_exception(uint64_t exception_return) {
    at_exception_ = true;
    walk_.used.back().end = sp();
    Address start = sp();
    if (exceptions_->is_on_process_stack(exception_return)) {
      failure_ = StackEnd::no_register;
      if (!registers_.process_sp) return Outcome::failed;
      start = *std::exchange(registers_.process_sp, std::nullopt);
      walk_.used.push_back({start, start});
    }
    failure_ = StackEnd::short_copy;
    const auto word = [&](Address address) { return memory_.word(address); };
    if (!exceptions_->unstack(exception_return, start, word, registers_)) return Outcome::failed;
    failure_ = StackEnd::unknown_code;
    Site& interrupted = site_at_pc();
    if (!interrupted.executable) return Outcome::failed;
    walk_.frames.push_back({&interrupted, false});
    walk_.used.back().end = sp();
    at_exception_ = false;
    return Outcome::stepped;
  }

  /// The handler that switches tasks may keep its exception return with the task's registers, out of reach. It has
  /// interrupted a task, though. So each shape of a task's frame is tried, and the one that leads furthest is taken.
  bool leave_task_switch() {
    const Walk failed = walk_;
    const Registers at_failure = registers_;
    Walk best = failed;
    for (const uint64_t exception_return : exceptions_->returns_to_task) {
      registers_.known = bit(arch_.sp);
      if (leave_exception(exception_return) == Outcome::stepped) {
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

  void note_stack_use(const Rule& rule, Address cfa, Address callee_sp) {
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

  /// A sleeper that is read without a stop may be in a leaf whose return address is only in the link register, as in
  /// glibc 2.41 and later. If the function that `caller` calls has a call of that leaf, this is the address behind it.
  static std::optional<CodePointer> link_between(const Site& caller, const Site& leaf) {
    constexpr int kMostInstructions = 100;
    if (caller.module == nullptr || caller.module != leaf.module || !caller.code.in_call) return std::nullopt;
    Code& code = caller.module->code();
    const auto call = code.call_before(caller.code.pointer);
    std::optional<CodePointer> address = call ? code.call_target(*call) : std::nullopt;
    const auto start = leaf.module->function_start(leaf.code.lookup(code.arch()));
    for (int i = 0; i < kMostInstructions && address && code.at(*address) != nullptr; ++i) {
      const Instruction& instruction = *code.at(*address);
      *address += instruction.size;
      const bool is_direct_call = instruction.flow == Instruction::Flow::call && instruction.target;
      if (is_direct_call && code.arch().untagged(*instruction.target) == start) return address;
    }
    return std::nullopt;
  }

  /// Goes on from the leaf as if the link register had been known. `word` is the return address into `caller`.
  bool resume_by_link(const Site& caller, uint64_t word) {
    const bool lacks_link = walk_.end == StackEnd::no_register && walk_.frames.size() == 1;
    const auto link = lacks_link ? link_between(caller, *walk_.frames[0].site) : std::nullopt;
    if (!link) return false;
    return attempt([&] {
      registers_.set(arch_.link, *link + (word - caller.code.pointer));
      walk_.end = follow_rules();
      if (walk_.end != StackEnd::complete || walk_.frames.size() <= 2 || walk_.frames[2].site != &caller) return false;
      walk_.frames[1].scanned = true;
      return true;
    });
  }

  /// Goes on from `caller`, whose return address is `word`, at `slot`.
  bool resume_above(Address slot, Site& caller, uint64_t word) {
    // Frames are a multiple of two words long.
    for (uint64_t above = 1; above <= arch_.return_address_depth; above += 2) {
      const auto resume = [&] {
        registers_.known = 0;
        registers_.set(arch_.sp, slot + above * arch_.word_size);
        registers_.pc = arch_.untagged(word);
        walk_.frames.push_back({&caller, true});
        walk_.end = follow_rules();
        return walk_.end == StackEnd::complete;
      };
      if (attempt(resume)) return true;
    }
    return false;
  }

  /// Leaves the walk as it was unless `resume` succeeds.
  template <typename Resume>
  bool attempt(const Resume& resume) {
    Walk before = walk_;
    const Registers registers = registers_;
    if (resume()) return true;
    walk_ = std::move(before);
    registers_ = registers;
    at_exception_ = false;
    return false;
  }

  /// The last resort: looks up the stack for a return address from which the rules lead all the way to the end.
  void scan() {
    constexpr uint64_t kMaxWords = 1024;
    for (uint64_t i = 0; i < kMaxWords; ++i) {
      const Address slot = sp() + i * arch_.word_size;
      const auto stored = memory_.word(slot);
      if (!stored) return;
      const uint64_t word = space_.unsigned_pointer(*stored);
      Site& caller = space_.site(word, true);
      if (!caller.plausible) continue;
      const bool is_next_frame = could_call(caller, *walk_.frames.back().site);
      if (is_next_frame ? resume_above(slot, caller, word) : resume_by_link(caller, word)) return;
    }
  }

  AddressSpace& space_;
  const Arch& arch_;
  const std::optional<ExceptionFrames>& exceptions_;
  StackMemory memory_;
  GoRuntime go_;
  Walk& walk_;
  bool bare_metal_;
  /// The walk has got as far as an exception's frame, and no further. No other rule could do better.
  bool at_exception_ = false;
  /// Where the walk has left Go's system stack. Only that one is worth learning, as goroutines come and go.
  std::optional<Address> system_stack_end_;
  Registers registers_;
  StackEnd failure_ = StackEnd::no_rule;
};

}  // namespace

void unwind(AddressSpace& space, const Registers& registers, const std::vector<MemoryCopy>& copies, Walk& walk) {
  Walker(space, copies, walk).run(registers);
}

}  // namespace pmp
