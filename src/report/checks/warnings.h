#pragma once

#include <string>
#include <vector>

#include "report/checks/warning.h"
#include "report/model/summary.h"

namespace pmp {

std::vector<Warning> warnings_for(const Summary& summary);
Warning warning_of_empty_focus(const std::string& pattern);
/// Why the profile can't answer what the kind of row, --locks or --stalls ask.
std::vector<Warning> warnings_of_missing_data(const Profile& profile, ViewOptions::By by, bool locks, bool stalls);

/// `cpu-frequency` and `mixed-workloads`, as far as they are about differences between runs.
std::vector<Warning> warnings_between(const std::vector<const Summary*>& runs, bool expect_same_workload);

}  // namespace pmp
