#include <fmt/format.h>

#include <algorithm>

#include "report/formats/profile_formats.h"
#include "report/model/paths.h"

namespace pmp {
namespace {

bool is_like_number(std::string_view word) {
  return word.find_first_not_of("0123456789.+-eE") == std::string_view::npos &&
         (word.empty() || word.find_first_of("0123456789.") != std::string_view::npos);
}

/// The format has no escapes: `;` would split a name, and a number after a space would be read as a count.
std::string folded_name(std::string name) {
  std::replace(name.begin(), name.end(), ';', ':');
  if (name.empty()) return "_";
  // Readers drop spaces at either end, and take a line that begins like a comment for one.
  if (name[0] == ' ' || name[0] == '#' || name.starts_with("//"))
    name.replace(0, 1, fmt::format("\\x{:02x}", static_cast<uint8_t>(name[0])));
  const size_t space = name.rfind(' ');
  if (space != std::string::npos && is_like_number(std::string_view(name).substr(space + 1))) name[space] = '_';
  return name;
}

}  // namespace

Bytes write_folded(Report& report, const Style& /*style*/) {
  std::map<std::string, double> lines;
  for (const StackTotal& stack : report.summary.stacks) {
    std::vector<std::string> names = names_along(report.summary, stack);
    for (std::string& name : names) name = folded_name(std::move(name));
    lines[join(names, ";")] += stack.weight;
  }
  Bytes text;
  if (const Profile& profile = report.summary.profile; profile.has_weights()) {
    // With no exponent, which flamegraph.pl does not read. Times are in nanoseconds.
    const double unit = profile.is_timed() ? 1 : profile.unit_weight();
    const int decimals = std::max(static_cast<int>(std::lround(std::log10(unit))) - 3, 0);
    for (const auto& [line, weight] : lines) {
      std::string number = fmt::format("{:.{}f}", weight / unit, decimals);
      if (decimals > 0) number.erase(number.find_last_not_of('0') + 1);
      if (number.ends_with('.')) number.pop_back();
      text += fmt::format("{} {}\n", line, number);
    }
    return text;
  }
  std::vector<double> weights;
  weights.reserve(lines.size());
  for (const auto& [line, weight] : lines) weights.push_back(weight);
  const std::vector<uint64_t> counts = apportion(weights, report.summary.samples);
  size_t index = 0;
  for (const auto& [line, weight] : lines) {
    if (const uint64_t count = counts[index++]; count > 0) text += fmt::format("{} {}\n", line, count);
  }
  return text;
}

}  // namespace pmp
