#include "report/model/truncation.h"

#include <fmt/format.h>

#include <algorithm>

#include "run/limits.h"

namespace pmp {

std::pair<StackEnd, std::string> main_truncation(const Summary& summary) {
  const Catalog& catalog = summary.profile.catalog;
  std::map<std::pair<StackEnd, std::string>, double> counts;
  for (const StackTotal& stack : summary.stacks) {
    if (stack.end == StackEnd::complete) continue;
    const Id module = catalog.locations[catalog.locations_of(stack.stack)[0]].module;
    counts[{stack.end, catalog.module_name(module)}] += static_cast<double>(stack.count);
  }
  const auto commonest = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
  return commonest == counts.end() ? std::pair<StackEnd, std::string>() : commonest->first;
}

std::string describe(StackEnd end) {
  switch (end) {
    case StackEnd::complete: return "complete";
    case StackEnd::no_rule: return "no unwind rule";
    case StackEnd::short_copy: return "beyond the copied memory";
    case StackEnd::no_register: return "a register is unknown without a stop";
    case StackEnd::unknown_code: return "unknown code";
    case StackEnd::not_stopped: return "the thread was not stopped";
    case StackEnd::too_deep: return fmt::format("deeper than {} frames", with_commas(kMaxFrames));
  }
  return {};
}

std::string truncation_reason(const Summary& summary) {
  if (!summary.profile.is_ordered()) return "as imported";
  const auto [end, module] = main_truncation(summary);
  if (end == StackEnd::no_register && module == kInferredModule) return "a task's registers were not found";
  const bool module_matters = end == StackEnd::no_rule || end == StackEnd::no_register;
  return fmt::format("{}{}", describe(end), module_matters ? " in " + module : "");
}

}  // namespace pmp
