// Whether the target ran, and whether the samples saw it run.

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "report/checks/checks.h"

namespace pmp {
namespace {

constexpr double kLeastSeenShare = 0.5;  ///< Of the CPU time that the target used.
constexpr double kLeastBusyShare = 0.2;

bool is_stuck(const Summary& summary) {
  constexpr uint64_t kEnough = 100;
  if (summary.samples < kEnough) return false;
  std::map<Id, std::set<Id>> places;
  for (const StackTotal& stack : summary.stacks) {
    if (stack.running && summary.leaf_of(stack).at_syscall) return false;
    places[stack.thread].insert(stack.stack);
  }
  const bool never_woke = summary.samples - summary.reused <= 3 * places.size();
  return (never_woke || summary.blocked_weight == 0) &&
         std::all_of(places.begin(), places.end(), [](const auto& thread) { return thread.second.size() == 1; });
}

}  // namespace

void check_activity(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  if (summary.ticks < kEnoughTicks) return;
  const bool chosen = !summary.view.options().threads.empty() || facts.has(fact::kThreadChoice);
  const bool all = summary.duration == summary.profile.duration && summary.view.options().threads.empty();
  const Nanos used = all ? facts.number(fact::kCpuTime) : 0;
  const double seen = summary.weight - summary.blocked_weight;
  // Not by chance: that time should have had some dozens of samples.
  if (seen < kLeastSeenShare * static_cast<double>(used) &&
      ratio(used, summary.duration) * static_cast<double>(summary.ticks) > 30) {
    const bool by_stub = summary.profile.is_stopped_by_stub();
    const char* cure = summary.profile.is_remote() ? "Start gdbserver as root, or under chrt -f 1."
                                                   : "Run pmp as root, or under chrt -f 1.";
    return warnings.add(
        warning::kUnseenTime,
        "The target used {} of CPU time, but was seen running for only {}: its bursts end before {} gets to look. {}",
        format_duration(used), format_duration(static_cast<Nanos>(seen)), by_stub ? "gdbserver" : "pmp",
        by_stub ? "Use --stop agent, or start gdbserver under chrt -f 1." : cure);
  }
  if (facts.has(fact::kAllProcesses)) return;  // An idle machine is not stuck.
  const double busy = ratio(std::max(summary.weight, static_cast<double>(used)), summary.duration);
  if (!summary.profile.is_wall() && busy < kLeastBusyShare) {
    warnings.add(warning::kMostlyBlocked,
                 "{} on a CPU for only {} of the time. To see where it waits, use --mode wall.",
                 chosen ? "The chosen threads were" : "The target was", format_percent(busy));
  }
  if (summary.samples == 0) {
    warnings.add(
        warning::kNoProgress, "{} in {}. If it should be working, it is stopped or stuck: pmp dump shows where.",
        chosen ? "No thread of that name or id ran" : "No thread was seen running", format_duration(summary.duration));
  } else if (is_stuck(summary)) {
    warnings.add(warning::kNoProgress,
                 "Each thread was at the same instruction in all its samples. If the target should be working, it is "
                 "stuck: pmp dump shows where.");
  }
}

}  // namespace pmp
