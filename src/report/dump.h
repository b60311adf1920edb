#pragma once

#include "report/formats/formats.h"
#include "report/report.h"

namespace pmp {

/// A dump has one sample of each thread, so those warnings do not apply to it.
void drop_statistical_warnings(Report& report);

const Writers<Report>& dump_writers();

}  // namespace pmp
