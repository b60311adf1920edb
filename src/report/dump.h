#pragma once

#include <vector>

#include "report/report.h"

namespace pmp {

/// The first sample of each thread, by process and thread id.
std::vector<Sample> first_samples(const Profile& profile);

Bytes write_dump_text(const Report& report, const Style& style);
Bytes write_dump_json(const Report& report);

}  // namespace pmp
