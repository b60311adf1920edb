#pragma once

#include <string>
#include <vector>

#include "report/model/summary.h"

namespace pmp {

struct Warning {
  std::string code;
  std::string message;  ///< What was seen, and what to do about it.
};

std::vector<Warning> warnings_for(const Summary& summary);

/// "between 600 MHz and 1200 MHz", if the facts have a range that matters.
std::optional<std::string> differing_frequencies(const Facts& facts);
/// `cpu-frequency` and `mixed-workloads`, as far as they are about differences between runs.
std::vector<Warning> warnings_between(const std::vector<const Summary*>& runs, bool expect_same_workload);

}  // namespace pmp
