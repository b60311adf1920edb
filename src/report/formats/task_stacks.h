#pragma once

#include "profile/catalog.h"
#include "report/formats/json_parts.h"
#include "report/formats/style.h"
#include "run/facts.h"

// The sizes and high-water marks of an RTOS's stacks.

namespace pmp {

/// Empty if the run has none.
std::string task_stack_table(const Facts& facts, const Style& style);
/// The fields to add to a thread's object; none if it is no task.
Json task_stack_json(const Facts& facts, const Catalog::Thread& thread);

}  // namespace pmp
