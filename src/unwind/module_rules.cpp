#include "unwind/module_rules.h"

#include <algorithm>

#include "unwind/analysis/to_return.h"
#include "unwind/exidx.h"
#include "unwind/go_rules.h"

namespace pmp {
namespace {

bool calls(const std::optional<Machine>& machine, const Arch& arch, uint32_t syscall) {
  return machine && (*machine)[arch.syscall_number] == Symbolic{Symbolic::Kind::constant, kNoRegister, 0, syscall};
}

}  // namespace

std::optional<Rule> ModuleRules::signal_rule(CodePointer pointer) {
  std::optional<Machine> machine = code_.run_to_syscall(pointer, 2);
  int64_t moved = machine ? machine->sp().amount : 0;
  // On the system call itself, the number was loaded by the instruction before.
  if (code_.at(pointer) != nullptr && code_.at(pointer)->flow == Instruction::Flow::syscall) {
    for (const uint8_t size : code_.instruction_set().call_sizes) {
      const Instruction* before = code_.at(pointer - size);
      if (before == nullptr || before->size != size || before->effects.size() != 1) continue;
      machine->execute(*before);
      moved = 0;
    }
  }
  for (const SignalFrame& frame : arch_.signal_frames) {
    if (!calls(machine, arch_, frame.sigreturn)) continue;
    Rule rule;
    rule.source = Rule::Source::signal;
    rule.interrupted = true;
    rule.cfa = Place::value(arch_.sp, moved + frame.offset);
    const RegisterLayout layout(arch_, arch_.signal_registers);
    for (const RegisterLayout::Field& field : layout.fields()) {
      if (field.role == RegisterLayout::kPc) {
        rule.return_address = Place::memory(kCfa, layout.word_offset(field));
      } else {
        rule.saved.push_back({field.role, Place::memory(kCfa, layout.word_offset(field))});
      }
    }
    return rule;
  }
  return std::nullopt;
}

std::optional<Rule> ModuleRules::made_up_return_rule(CodePointer pointer) {
  if (auto rule = signal_rule(pointer)) return rule;
  const FileAddress address{arch_.untagged(pointer)};
  const SymbolTable::Symbol* symbol = module_.symbols().covering(address);
  const auto go = module_.go_table().at(address);
  // A goroutine returns into runtime.goexit, and a fiber of Boost.Context into the function that has made it.
  if (!(go && go->is_outermost) && (symbol == nullptr || symbol->name != "make_fcontext")) return std::nullopt;
  Rule rule;
  rule.outermost = true;
  return rule;
}

/// The code at the entry point runs to a call that does not return. A dynamic linker's goes on to a jump.
bool ModuleRules::starts_process(const CodeSite& site) {
  constexpr int kLongestStart = 40;
  const uint64_t wanted = site.lookup(arch_).value;
  CodePointer address = module_.head().entry;
  if (address == 0 || wanted - arch_.untagged(address) > uint64_t{kLongestStart} * 8) return false;
  // The entry point of a library that is no program is merely the start of its code.
  const SymbolTable::Symbol* symbol = module_.symbols().covering({wanted});
  if (symbol != nullptr && symbol->range.start != arch_.untagged(address)) return false;
  bool reached = false;
  for (int i = 0; i < kLongestStart; ++i) {
    const Instruction* instruction = code_.at(address);
    if (instruction == nullptr) break;
    if (instruction->flow == Instruction::Flow::ret) return false;
    reached |= wanted - arch_.untagged(address) < instruction->size;
    const bool goes_on =
        instruction->flow == Instruction::Flow::next || instruction->condition != Instruction::kAlways ||
        (instruction->flow == Instruction::Flow::call && (!instruction->target || code_.returns(*instruction->target)));
    if (!goes_on) break;
    address += instruction->size;
  }
  return reached;
}

/// clone() calls the thread's function and hands its result straight to the exit system call.
bool ModuleRules::starts_thread(const CodeSite& site) {
  return site.in_call && calls(code_.run_to_syscall(site.pointer, 4), arch_, arch_.syscalls.exit);
}

/// Zephyr starts every thread here, with whatever the stack's memory held before as its return address.
bool ModuleRules::starts_task(const CodeSite& site) {
  const SymbolTable::Symbol* symbol = module_.symbols().covering(site.lookup(arch_));
  return symbol != nullptr && symbol->name == "z_thread_entry";
}

bool ModuleRules::may_begin_thread(CodePointer pointer) {
  constexpr int kMostSteps = 24;
  std::vector<CodePointer> ways{pointer};
  for (int step = 0; step < kMostSteps && !ways.empty(); ++step) {
    const CodePointer address = ways.back();
    ways.pop_back();
    const Instruction* instruction = code_.at(address);
    if (instruction == nullptr) continue;
    const CodePointer next = address + instruction->size;
    const Instruction::Flow flow = instruction->flow;
    if (flow == Instruction::Flow::jump && instruction->target) ways.insert(ways.begin(), *instruction->target);
    if (flow == Instruction::Flow::next || instruction->condition != Instruction::kAlways)
      ways.insert(ways.begin(), next);
    if (flow == Instruction::Flow::call && !instruction->target && starts_thread({next, true})) return true;
  }
  return false;
}

Rule ModuleRules::rule_in_go(const GoTable::Entry& entry, const CodeSite& site) {
  // On ARM, Go's assembler does not notice when a function without a frame pushes registers by itself.
  const bool may_push = entry.is_assembly && entry.frame_size == 0 && !entry.is_outermost && !entry.switches_stacks;
  const uint64_t address = site.lookup(arch_).value;
  if (const Trace* function = may_push ? functions_.around(address) : nullptr) {
    const std::vector<Rule> seen = function->rules_at(address, site.in_call);
    if (!seen.empty() && seen[0].cfa.base == arch_.sp && seen[0].cfa.offset > arch_.word_size) return seen[0];
  }
  return go_rule(entry, arch_, site.in_call ? entry.switches_stacks : go_has_saved_sp(entry, address, code_));
}

std::optional<Rule> ModuleRules::table_rule(const CodeSite& site) {
  code_.forget_instructions();
  const bool firmware = module_.is_firmware();
  if (auto rule = firmware ? std::nullopt : signal_rule(site.pointer)) return rule;
  if (const auto go = module_.go_table().at(site.lookup(arch_))) return rule_in_go(*go, site);
  if (starts_process(site) || (firmware ? starts_task(site) : starts_thread(site))) {
    Rule rule;
    rule.outermost = true;
    return rule;
  }
  // Compilers describe a trap handler as if it returned through ra.
  const uint64_t address = site.lookup(arch_).value;
  const Trace* function = firmware ? functions_.around(address) : nullptr;
  if (function != nullptr && function->handles_trap()) return std::nullopt;
  if (auto rule = cfi_.rule_at({address})) {
    // And a naked function, such as a task switcher, as if it left the stack and the link register alone.
    const auto is_blank = [this](const Rule& each) {
      return each.cfa == Place::value(arch_.sp) && each.return_address == Place::value(arch_.link);
    };
    if (function == nullptr || rule->outermost || !is_blank(*rule) || !function->instruction_covering(address))
      return rule;
    const std::vector<Rule> seen = function->rules_at(address, site.in_call);
    return !seen.empty() && is_blank(seen[0]) ? std::move(rule) : std::nullopt;
  }
  if (!site.in_call || module_.binary() == nullptr) return std::nullopt;
  return exidx_rule(*module_.binary(), site.lookup(arch_));
}

std::vector<Rule> ModuleRules::derived_rules(const CodeSite& site) {
  if (module_.binary() == nullptr) return {};
  if (const auto go = module_.go_table().at(site.lookup(arch_))) return go_switch_rules(module_.go_table(), *go, arch_);
  code_.forget_instructions();
  const uint64_t address = site.lookup(arch_).value;
  std::vector<Rule> rules;
  const auto append = [&](const std::vector<Rule>& more) { rules.insert(rules.end(), more.begin(), more.end()); };

  const Trace* function = code_.in_plt(address) ? nullptr : functions_.around(address);
  if (function != nullptr && function->contradicted()) function = nullptr;
  // A start that only the sweep found, or that of a function's cold part, may be no entry at all.
  const bool sure = function != nullptr && function->confirmed() && functions_.is_start(function->start());
  const bool unreached = function != nullptr && !function->instruction_covering(address);
  if (sure) append(function->rules_at(address, site.in_call));
  const auto call = site.in_call ? code_.call_before(site.pointer) : std::nullopt;
  const auto callee = call ? code_.call_target(*call) : std::nullopt;
  if (!callee || code_.returns(*callee))
    append(rules_to_return(code_, functions_, unreached ? function : nullptr, site.pointer, site.in_call));
  if (function != nullptr && !sure) append(function->rules_at(address, site.in_call));

  // Of the guesses, the body's frame is better than taking a switch for a tail call.
  const auto guesses = std::stable_partition(rules.begin(), rules.end(),
                                             [](const Rule& rule) { return rule.source != Rule::Source::guess; });
  std::vector<Rule> better;
  if (const auto indexed = site.in_call ? std::nullopt : exidx_rule(*module_.binary(), {address})) {
    better.push_back(*indexed);
    better.back().source = Rule::Source::guess;
  }
  if (unreached) {
    for (const Rule& rule : function->body_rules()) better.push_back(rule);
  }
  rules.insert(guesses, better.begin(), better.end());
  return rules;
}

std::optional<std::pair<uint64_t, std::string_view>> ModuleRules::plt_entry(FileAddress address) {
  constexpr uint64_t kLongestEntry = 16;
  if (!code_.in_plt(address.value)) return std::nullopt;
  const PltShape& plt = code_.instruction_set().plt;
  const uint64_t step = plt.alignment;
  for (uint64_t start = address.value & ~(step - 1); address.value - start < kLongestEntry; start -= step) {
    const std::string_view name = code_.import_at(start);
    if (!name.empty()) return std::pair(start, name);
    // An entry for a function that is chosen at load time has no name; the one before is not ours.
    const Instruction* before = code_.at(start - step);
    if (plt.entry_size != 0 ? start % plt.entry_size == 0
                            : before == nullptr || before->flow != Instruction::Flow::next) {
      return std::pair(start, "");
    }
  }
  return std::pair(address.value, "");
}

uint32_t ModuleRules::go_current_offset() {
  if (!go_current_offset_) go_current_offset_ = pmp::go_current_offset(module_.go_table(), code_);
  return *go_current_offset_;
}

std::optional<uint64_t> ModuleRules::function_start(FileAddress address) {
  if (starts_process({address.value})) return arch_.untagged(module_.head().entry);
  return functions_.start_of(address.value);
}

bool ModuleRules::starts_function(CodePointer pointer) {
  const FileAddress address{arch_.untagged(pointer)};
  return module_.symbols().starting_at(address) != nullptr || cfi_.function_start(address) == address.value;
}

bool ModuleRules::is_asleep_at(CodePointer pointer) {
  // A halt ends the wait, so most cores show the instruction behind it.
  for (const uint64_t back : {0, 2, 4}) {
    const Instruction* instruction = code_.at(pointer - back);
    if (instruction != nullptr && instruction->waits && (back == 0 || instruction->size == back)) return true;
  }
  return false;
}

bool ModuleRules::never_returns(const CodeSite& site) {
  const Trace* function = functions_.around(site.lookup(arch_).value);
  return function != nullptr && !function->handles_trap() &&
         (function->start() == module_.head().entry || !code_.returns(function->start()));
}

bool ModuleRules::may_switch_to_interrupt_stack(const CodeSite& site) {
  const Trace* function = functions_.around(site.lookup(arch_).value);
  return function != nullptr && function->handles_trap() && function->has_variable_frame();
}

bool ModuleRules::is_at_syscall(CodePointer pointer) {
  const auto is_syscall = [&](CodePointer address, uint64_t size) {
    const Instruction* instruction = code_.at(address);
    return instruction != nullptr && instruction->flow == Instruction::Flow::syscall && instruction->size == size;
  };
  return is_syscall(pointer - 2, 2) || is_syscall(pointer - 4, 4);
}

}  // namespace pmp
