#pragma once

#include <functional>
#include <set>

#include "trace/call_counter.h"
#include "trace/function_choice.h"

namespace pmp {

struct TraceOptions {
  std::vector<FunctionPattern> patterns;
  SearchPaths paths;
  bool times = true;
  Nanos duration = kNever;
  uint64_t calls = UINT64_MAX;
  /// Asked between events: true ends the trace.
  std::function<bool()> should_end;
  /// Told how many functions are traced, once the program runs with its breakpoints.
  std::function<void(size_t)> on_start;
};

/// All that a trace has found, before anything is named.
struct CallTrace {
  std::unique_ptr<ModuleCache> modules;
  std::deque<TracedFunction> functions;
  /// Each module that was searched, with the patterns that it was searched for.
  std::map<ModuleRules*, std::set<const FunctionPattern*>> searched;
  std::set<const FunctionPattern*> matched;
  std::set<TracedThread> threads;
  std::string program;
  const Arch* arch = nullptr;
  int pid = 0;
  Nanos duration = 0;
  Tally tally;
  Histogram breakpoint_holds;
  /// The program handles or ignores SIGTRAP.
  bool uses_trap_signal = false;
  std::optional<int> wait_status;
  std::string failure;
};

}  // namespace pmp
