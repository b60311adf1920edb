#pragma once

#include <map>

#include "trace/loaded_code.h"

namespace pmp {

struct TracedFunction;

struct Breakpoint {
  /// What is at its address in the traced process.
  enum class State : uint8_t {
    unset,
    set,
    uncertain,  ///< A write has failed, perhaps after it had set this one.
    foreign,    ///< Someone else has changed the code here, so it was never set.
  };

  LoadedModule* module = nullptr;
  Address address = 0;
  ByteView instruction;
  Bytes original;  ///< All of the instruction that it replaces.
  Detour detour;
  Address copy = 0;
  Bytes unwritten_copy;  ///< Its code, until that is in the process.
  State state = State::unset;

  // What it is there for. One can serve several purposes.
  TracedFunction* function = nullptr;
  bool may_loop = false;        ///< The function has a jump to its own first instruction.
  bool watches_loader = false;  ///< The loader comes here when it has added or removed one.
  bool ends_start_up = false;   ///< The program's entry point.
  bool is_return = false;

  // Of a return address, which jumps can reach as well.
  uint64_t open_calls = 0;
  uint64_t returns = 0;
  uint64_t passes = 0;

  bool is_set() const { return state == State::set; }
  bool is_foreign() const { return state == State::foreign; }
  /// Sets the registers of a thread at this breakpoint so that it goes on as if there were none.
  void step_over(Registers& registers) const;
};

/// Every place in one program's code that has had a breakpoint.
class Breakpoints {
 public:
  Breakpoints(Debuggee& debuggee, LoadedCode& code) : debuggee_(debuggee), arch_(debuggee.arch()), code_(code) {}

  /// Prepares a breakpoint at an address in the module's file, without setting it. Gives null and the reason if there
  /// can be none.
  std::pair<Breakpoint*, std::string_view> prepare(LoadedModule& module, CodePointer pointer);
  /// Sets them, or with `armed` false removes them, while the threads run. Their `state` says how it went.
  void set(const std::vector<Breakpoint*>& points, bool armed);
  /// Removes all from a process that has this program's memory, or a copy of it. False if that has failed.
  bool remove_from(int process);
  /// Whether what is written to the one process shows in the other, as after vfork.
  bool share_memory(int parent, int child);
  void forget_unloaded();

  Breakpoint* at(Address address);
  Breakpoint* with_copy_at(Address address);

 private:
  bool change(int process, const std::vector<Breakpoint*>& points, bool armed);
  bool holds(const Breakpoint& point, Bytes found, bool armed) const;

  Debuggee& debuggee_;
  const Arch& arch_;
  LoadedCode& code_;
  std::deque<Breakpoint> all_;
  std::map<Address, Breakpoint*> by_address_;
};

}  // namespace pmp
