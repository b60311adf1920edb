#pragma once

#include "pmp/arguments.h"

namespace pmp {

// Each gives the exit status.

/// attach, run and remote.
int profile_command(const Arguments& arguments);
int dump_command(Arguments arguments);
int report_command(const Arguments& arguments);
int diff_command(const Arguments& arguments);
int merge_command(const Arguments& arguments);
int plan_command(const Arguments& arguments);

}  // namespace pmp
