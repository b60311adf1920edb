#pragma once

#include "report/formats/formats.h"
#include "report/report.h"
#include "trace/tracer.h"

namespace pmp {

/// A trace, named and judged. Every format is written from this.
struct TraceReport {
  struct Caller {
    Label label;  ///< Its place is the function's own.
    std::map<uint32_t, CallStats> by_line;
    CallStats stats;
  };
  struct Function {
    Label label;
    const TracedFunction* traced = nullptr;
    CallStats stats;
    std::vector<Caller> callers;  ///< By falling calls.
    uint64_t inlined_copies = 0;
    /// Why it has no time; empty if it has.
    std::string no_time;
  };

  /// `target_kind` is "local" or "remote". Throws if no function was traced.
  TraceReport(const CallTrace& source, const TraceOptions& options, std::string_view target_kind, std::string stub);

  const CallTrace& trace;
  std::string_view kind;
  std::string address;
  Nanos stop_cost = 0;
  uint64_t calls = 0;
  std::vector<Function> functions;  ///< By falling calls.
  std::vector<Warning> warnings;
  /// How many functions are listed, and how many callers and threads of each.
  std::optional<size_t> limit;
};

const Writers<const TraceReport>& trace_writers();

}  // namespace pmp
