#pragma once

#include "trace/call_trace.h"

namespace pmp {

/// The breakpoints that a trace needs in one program: from an exec, or the attach, to the next exec.
class TracedProgram {
 public:
  TracedProgram(Debuggee& debuggee, const TraceOptions& options, CallTrace& trace);

  /// Sets the first breakpoints. A `fresh` program is at its first instruction, and has yet to load its libraries.
  void begin(bool fresh);
  /// For when the loader has added or removed a library.
  void follow_libraries();
  /// The libraries that the program starts with have been searched.
  bool has_started() const { return started_; }
  void note_start(Breakpoint& point);

  /// For a thread at a function's first instruction: who has called, and where the call will end.
  CallCounter::Entry entry_at(Breakpoint& start, const TraceEvent& event);
  /// For a thread that has come to a return address, by returning or not.
  void note_arrival(Breakpoint& end, bool returned);

  Breakpoints& breakpoints() { return breakpoints_; }

 private:
  struct ReturnPlace {
    LoadedModule* module = nullptr;
    CodePointer pointer = 0;
    std::optional<CodePointer> callee;  ///< If the call names one in its own module.
    std::optional<Breakpoint*> end;
  };

  void search(LoadedModule& module);
  Breakpoint* add_function(LoadedModule& module, const FunctionEntry& entry);
  void watch_loader();
  ReturnPlace& return_place(Address pointer);
  Breakpoint* watch_return(ReturnPlace& place);

  Debuggee& debuggee_;
  const Arch& arch_;
  const TraceOptions& options_;
  CallTrace& trace_;
  LoadedCode code_;
  Breakpoints breakpoints_;
  /// The patterns that libraries are searched for: the program itself has no match.
  std::vector<const FunctionPattern*> library_patterns_;
  std::unordered_map<Address, ReturnPlace> return_places_;
  bool started_ = false;
};

}  // namespace pmp
