#include "report/model/paths.h"

#include <algorithm>
#include <numeric>

#include "report/report.h"

namespace pmp {

std::vector<std::string> names_along(Summary& summary, const StackTotal& stack) {
  std::vector<std::string> names;
  if (summary.view.options().split_threads)
    names.push_back(thread_title(summary.profile.catalog.threads[stack.thread]));
  if (stack.end != StackEnd::complete) names.emplace_back(kTruncatedRoot);
  for (const Id label : summary.view.path(stack.stack)) names.push_back(summary.view.labels()[label].name);
  return names;
}

std::vector<uint64_t> apportion(const std::vector<double>& weights, uint64_t total) {
  const double scale = ratio(total, std::accumulate(weights.begin(), weights.end(), 0.0));
  std::vector<uint64_t> counts;
  std::vector<std::pair<double, size_t>> remainders;
  uint64_t given = 0;
  for (const double weight : weights) {
    counts.push_back(static_cast<uint64_t>(weight * scale));
    given += counts.back();
    remainders.emplace_back(static_cast<double>(counts.back()) - weight * scale, counts.size() - 1);
  }
  std::sort(remainders.begin(), remainders.end());
  for (size_t i = 0; given < total && i < remainders.size(); ++i, ++given) ++counts[remainders[i].second];
  return counts;
}

}  // namespace pmp
