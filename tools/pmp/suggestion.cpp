#include "pmp/suggestion.h"

#include <algorithm>

namespace pmp {
namespace {

/// Insertions, deletions, changes and swaps of neighbours count one each.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] =
          i == 0 || j == 0
              ? i + j
              : std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& known) {
  const size_t letters = typed.size() - std::min(typed.find_first_not_of('-'), typed.size());
  size_t best_distance = std::min<size_t>(letters / 3, 2) + 1;
  std::string best;
  for (const std::string& word : known) {
    const size_t distance = letters >= 3 && word.starts_with(typed) ? 1 : edit_distance(typed, word);
    if (distance >= best_distance) continue;
    best_distance = distance;
    best = word;
  }
  return best.empty() ? "" : "did you mean '" + best + "'? ";
}

}  // namespace pmp
