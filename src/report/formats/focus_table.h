#pragma once

#include <string>

#include "report/report.h"

namespace pmp {

/// The total of --focus, and its callers and callees. Sets `any_drifts` if it marks a share with `~`.
std::string focus_table(const Report& report, const Style& style, bool& any_drifts);

}  // namespace pmp
