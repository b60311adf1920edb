#include "report/model/idle_threads.h"

#include <algorithm>
#include <map>

namespace pmp {

std::vector<Id> idle_threads(const Summary& summary) {
  constexpr double kNearlyAll = 0.98;
  if (!summary.profile.knows_blocked()) return {};
  std::map<Id, std::map<Id, double>> asleep;
  for (const StackTotal& stack : summary.stacks) {
    // By its caller, as a stop or a restart can change the place within the C library.
    if (!stack.running)
      asleep[stack.thread][summary.profile.catalog.nodes[stack.stack].parent] += stack.weight - stack.weight_on_lock;
  }
  std::vector<Id> idle;
  for (const auto& [thread, places] : asleep) {
    const double all = summary.threads.at(thread).share * summary.weight;
    if (std::ranges::any_of(places, [&](const auto& place) { return place.second >= kNearlyAll * all; }))
      idle.push_back(thread);
  }
  return idle.size() < summary.threads.size() ? idle : std::vector<Id>();
}

}  // namespace pmp
