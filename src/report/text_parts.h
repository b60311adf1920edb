#pragma once

#include <string>

#include "report/report.h"

// What the formats for people have in common.

namespace pmp {

/// "hotspot (pid 412, armhf) · cpu · 10.0 s · 987 samples at 99 Hz, 912 effective".
std::string headline(const Summary& summary);
/// The tally of stops, the count of stacks, and the warnings.
std::string footer(const Report& report, const Style& style);
/// A line that starts with `topic` in a column of its own, wrapped to the terminal.
std::string topic_line(std::string_view topic, std::string_view text, const Style& style);
std::string warning_lines(const std::vector<Warning>& warnings, const Style& style);
/// "58.0 – 64.3", in a fixed width.
std::string format_interval(const Interval& interval);
/// "crc.c:14", or else the module.
std::string place_of(const Label& label);
std::string padded(std::string_view text, size_t width);

}  // namespace pmp
