#pragma once

#include "trace/call_trace.h"
#include "trace/debuggee.h"

namespace pmp {

/// Traces until the options or the program end it. A failure becomes part of the result, and on every path the
/// breakpoints are removed and the program is let go, unless the failure says otherwise.
CallTrace trace_calls(Debuggee& debuggee, const TraceOptions& options);

}  // namespace pmp
