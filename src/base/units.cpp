#include "base/units.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

struct Unit {
  std::string_view suffix;
  double factor;
};

std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  double value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  std::string suffix(trim(text.substr(static_cast<size_t>(result.ptr - text.data()))));
  std::transform(suffix.begin(), suffix.end(), suffix.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const Unit& unit : units) {
    if (unit.suffix == suffix) return value * unit.factor;
  }
  return std::nullopt;
}

std::string rounded(double value, std::string_view unit, double decimals_below) {
  return fmt::format("{:.{}f} {}", value, value < decimals_below ? 1 : 0, unit);
}

}  // namespace

Nanos parse_duration(std::string_view text, std::string_view option) {
  constexpr double kTenYears = 3.2e8;
  const auto seconds = parse_quantity(
      text, {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"m", 60}, {"min", 60}, {"h", 3600}});
  if (!seconds || *seconds > kTenYears) {
    fail<UsageError>("{}: '{}' is not a duration; write it like 10, 500ms or 2m", option, text);
  }
  return std::llround(*seconds * kSecond);
}

double parse_rate(std::string_view text, std::string_view option) {
  const auto rate = parse_quantity(text, {{"", 1}, {"hz", 1}, {"k", 1e3}, {"khz", 1e3}});
  if (!rate || *rate < 0.001 || *rate > 1e5) {
    fail<UsageError>("{}: '{}' is not a rate from 0.001 Hz to 100 kHz; write it like 99 or 1khz", option, text);
  }
  return *rate;
}

double parse_percent(std::string_view text, std::string_view option) {
  const auto share = parse_quantity(text, {{"%", 0.01}});
  if (!share || *share <= 0 || *share > 1) {
    fail<UsageError>("{}: '{}' is not a percentage above 0 and up to 100; write it like 2%", option, text);
  }
  return *share;
}

std::string format_duration(Nanos time) {
  const double seconds = to_seconds(time);
  if (time == 0) return "0 s";
  if (seconds < 0.9995e-3) return rounded(seconds * 1e6, "µs", 9.95);
  if (seconds < 0.9995) return rounded(seconds * 1e3, "ms", 9.95);
  if (seconds < 120) return rounded(seconds, "s", 99.95);
  if (seconds < 7200) return rounded(seconds / 60, "min", 9.95);
  return rounded(seconds / 3600, "h", 9.95);
}

std::string format_seconds(double seconds) {
  constexpr double kLongest = 1e9;
  return format_duration(from_seconds(std::min(seconds, kLongest)));
}

std::string format_percent(double share) { return fmt::format("{:.1f}%", share * 100); }

std::string format_points(double difference, int digits) {
  const double points = difference * 100;
  const std::string number = points < 9.5 ? fmt::format("{:.{}g}", points, digits) : fmt::format("{:.0f}", points);
  return number + (number == "1" ? " point" : " points");
}

std::string format_rate(double hertz) {
  return hertz < 1 ? fmt::format("{:.2g} Hz", hertz) : rounded(hertz, "Hz", 9.95);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  if (bytes < 1U << 20) return rounded(ratio(bytes, 1024), "KiB", 9.95);
  return rounded(ratio(bytes, 1U << 20), "MiB", 9.95);
}

}  // namespace pmp
