#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"

namespace pmp {

// The parsers throw UsageError that names `option`.

/// "10", "500ms", "2m". A bare number is seconds.
Nanos parse_duration(std::string_view text, std::string_view option);
/// "99", "1khz". In hertz.
double parse_rate(std::string_view text, std::string_view option);
/// "2%", as a fraction above 0 and at most 1.
double parse_percent(std::string_view text, std::string_view option);

/// Two or three significant digits in the unit that suits: "28 µs", "6.1 s", "12 min".
std::string format_duration(Nanos time);
/// The same, for an estimate that may be too large for Nanos.
std::string format_seconds(double seconds);
/// "61.2%".
std::string format_percent(double share);
/// A difference of shares, to `digits` significant digits: "1 point", "0.25 points".
std::string format_points(double difference, int digits = 2);
std::string format_rate(double hertz);
std::string format_size(uint64_t bytes);

}  // namespace pmp
