#pragma once

#include <string>
#include <vector>

#include "report/checks/warning.h"
#include "report/model/summary.h"

namespace pmp {

std::vector<Warning> warnings_for(const Summary& summary);
Warning warning_of_empty_focus(const std::string& pattern);

/// `cpu-frequency` and `mixed-workloads`, as far as they are about differences between runs.
std::vector<Warning> warnings_between(const std::vector<const Summary*>& runs, bool expect_same_workload);

}  // namespace pmp
