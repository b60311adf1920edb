#pragma once

#include <vector>

#include "report/diff/diff.h"
#include "report/formats/formats.h"
#include "report/formats/text_parts.h"

namespace pmp {

const Writers<Diff>& diff_writers();

Bytes write_diff_table(Diff& diff, const Style& style);
Bytes write_diff_json(Diff& diff, const Style& style);
Bytes write_diff_page(Diff& diff, const Style& style);

/// What comes first: the CPU time per second, and the changes that explain the others.
std::vector<Topic> findings_of(const Diff& diff);
/// "phase sort_rows · 3.0 s to 8.0 s before, 3.1 s to 8.0 s after", or "whole run".
std::string title_of(const Diff::Part& part);
/// The two sides, and then what the comparison comes to.
std::vector<Topic> sides_of(const Diff& diff);
std::vector<Topic> conclusions_of(const Diff& diff);

}  // namespace pmp
