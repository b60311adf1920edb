#include <fmt/core.h>

#include <algorithm>

#include "report/formats.h"
#include "report/paths.h"

namespace pmp {
namespace {

/// The format has no escapes: `;` would split a name, and a number after a space would be read as a count.
std::string folded_name(std::string name) {
  std::replace(name.begin(), name.end(), ';', ':');
  const size_t space = name.rfind(' ');
  if (space != std::string::npos && name.find_first_not_of("0123456789.", space + 1) == std::string::npos)
    name[space] = '_';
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
  std::vector<double> weights;
  weights.reserve(lines.size());
  for (const auto& [line, weight] : lines) weights.push_back(weight);
  const std::vector<uint64_t> counts = apportion(weights, report.summary.samples);
  Bytes text;
  size_t index = 0;
  for (const auto& [line, weight] : lines) {
    if (const uint64_t count = counts[index++]; count > 0) text += fmt::format("{} {}\n", line, count);
  }
  return text;
}

}  // namespace pmp
