#pragma once

#include "report/formats/formats.h"
#include "report/report.h"

namespace pmp {

/// `write` is null for a compiler's profile, which needs the binary too.
const Writers<Report>& profile_writers();

Bytes write_table(Report& given, const Style& style);
Bytes write_tree(Report& given, const Style& style);
Bytes write_json(Report& report, const Style& style);
Bytes write_json_lines(Report& report, const Style& style);
Bytes write_folded(Report& report, const Style& style);
Bytes write_page(Report& report, const Style& style);
Bytes write_svg(Report& report, const Style& style);
Bytes write_pprof(Report& report, const Style& style);
Bytes write_speedscope(Report& report, const Style& style);
Bytes write_gecko(Report& report, const Style& style);

}  // namespace pmp
