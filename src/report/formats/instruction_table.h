#pragma once

#include <string>

#include "report/report.h"

namespace pmp {

constexpr std::string_view kSkidNote =
    "A sample shows the instruction that was to run next, so a slow one is usually just before the one with the share.";

/// The disassembly of the functions in focus, between their source lines, with each instruction's share. Empty if the
/// recording does not have it.
std::string instruction_table(const Report& report, const Style& style);

}  // namespace pmp
