#pragma once

#include "pmp/arguments.h"
#include "pmp/command.h"

namespace pmp {

// Each declares its options, which set `arguments`, and what to run then.

Command attach_command(Arguments& arguments);
Command run_command(Arguments& arguments);
Command remote_command(Arguments& arguments);
Command dump_command(Arguments& arguments);
Command trace_command(Arguments& arguments);
Command doctor_command(Arguments& arguments);
Command report_command(Arguments& arguments);
Command diff_command(Arguments& arguments);
Command merge_command(Arguments& arguments);
Command plan_command(Arguments& arguments);
Command check_command(Arguments& arguments);
Command demo_command(Arguments& arguments);

}  // namespace pmp
