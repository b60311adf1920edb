#pragma once

#include <string>
#include <vector>

#include "report/summary.h"

namespace pmp {

struct Warning {
  std::string code;
  std::string message;  ///< What was seen, and what to do about it.
};

std::vector<Warning> warnings_for(const Summary& summary);

/// The commonest reason why stacks are truncated, such as "no unwind rule in libfoo.so".
std::string truncation_reason(const Summary& summary);
std::string_view describe(StackEnd end);

/// `cpu-frequency` and `mixed-workloads`, as far as they are about differences between runs.
std::vector<Warning> warnings_between(const std::vector<const Summary*>& runs, bool expect_same_workload);

}  // namespace pmp
