#pragma once

#include <optional>
#include <vector>

#include "image/module.h"
#include "unwind/analysis/code.h"
#include "unwind/analysis/functions.h"
#include "unwind/cfi.h"
#include "unwind/rule.h"

namespace pmp {

/// A place in a module's code at which a frame is.
struct CodeSite {
  CodePointer pointer = 0;
  /// `pointer` is a return address, so the frame is in the call before it. Otherwise it is the next instruction.
  bool in_call = false;

  /// An address within the instruction that the frame is in.
  FileAddress lookup(const Arch& arch) const { return {arch.untagged(pointer) - (in_call ? 1U + arch.delay_slot : 0)}; }
};

/// All sources of unwind rules for one module.
class ModuleRules {
 public:
  ModuleRules(Module& module, const Arch& arch)
      : module_(module), arch_(arch), cfi_(module, arch), code_(module, arch), functions_(module, code_, cfi_) {}

  Module& module() const { return module_; }
  Code& code() { return code_; }

  /// For a return address that follows no call: the rule, if the kernel or a library of coroutines has put it there.
  std::optional<Rule> made_up_return_rule(CodePointer pointer);
  /// The rule that is certain and quick to find, if there is one.
  std::optional<Rule> table_rule(const CodeSite& site);
  /// The rules that the instructions suggest, the most trustworthy first.
  std::vector<Rule> derived_rules(const CodeSite& site);

  /// See GoThread::current_offset.
  uint32_t go_current_offset();

  std::optional<uint64_t> function_start(FileAddress address);
  /// The start of the PLT entry around `address`, and the function that it leads to.
  std::optional<std::pair<uint64_t, std::string_view>> plt_entry(FileAddress address);
  /// Whether `pointer` is the first instruction of a function that has a symbol or a table.
  bool starts_function(CodePointer pointer);
  /// Whether `pointer` is just behind the system call of clone(), where a new thread has its first instructions.
  bool may_begin_thread(CodePointer pointer);
  bool is_at_syscall(CodePointer pointer);
  /// Whether a core that was halted at `pointer` had been waiting for an interrupt.
  bool is_asleep_at(CodePointer pointer);
  /// Whether the function around `site` is the program's first, or has no way to return.
  bool never_returns(const CodeSite& site);
  /// Whether the function around `site` is a trap's entry that may move to a stack of its own.
  bool may_switch_to_interrupt_stack(const CodeSite& site);

 private:
  /// The rule for returning from a signal handler, if the code at `pointer` does that.
  std::optional<Rule> signal_rule(CodePointer pointer);
  Rule rule_in_go(const GoTable::Entry& entry, const CodeSite& site);
  bool starts_process(const CodeSite& site);
  bool starts_thread(const CodeSite& site);
  bool starts_task(const CodeSite& site);

  Module& module_;
  const Arch& arch_;
  CfiTables cfi_;
  Code code_;
  Functions functions_;
  std::optional<uint32_t> go_current_offset_;
};

}  // namespace pmp
