#pragma once

#include <string_view>
#include <vector>

#include "report/report.h"

namespace pmp {

struct Format {
  std::string_view name;
  std::string_view ending;
  /// For people. It has the warnings in it, and the profiled program may share standard output with it.
  bool for_reading;
  /// Null for a compiler's profile, which needs the binary too.
  Bytes (*write)(Report&, const Style&);
  bool binary = false;
};

const std::vector<Format>& all_formats();
/// These throw UsageError.
const Format& format_named(std::string_view name);
const Format& format_for_path(std::string_view path);

Bytes write_table(Report& report, const Style& style);
Bytes write_tree(Report& report, const Style& style);
Bytes write_json(Report& report, const Style& style);
Bytes write_json_lines(Report& report, const Style& style);
Bytes write_folded(Report& report, const Style& style);
Bytes write_page(Report& report, const Style& style);
Bytes write_svg(Report& report, const Style& style);
Bytes write_pprof(Report& report, const Style& style);
Bytes write_speedscope(Report& report, const Style& style);
Bytes write_gecko(Report& report, const Style& style);

}  // namespace pmp
