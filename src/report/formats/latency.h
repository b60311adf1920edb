#pragma once

#include <string>

#include "report/formats/json_parts.h"
#include "report/model/stalls.h"
#include "report/report.h"

// What --locks and --stalls add to a report.

namespace pmp {

/// Empty unless the options ask for them.
std::string latency_sections(const Report& report, const Style& style);
Json locks_json(const Report& report);
Json stalls_json(const Report& report);

/// "waiting for registry.mutex", "running".
std::string describe_state(const Stall& stall);
/// "gateway held the lock, in compact (gateway.cpp:57), running".
std::string describe_other(const Stall::Other& other);

}  // namespace pmp
