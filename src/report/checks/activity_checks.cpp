// Whether the target ran, and whether the samples saw it run.

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "report/checks/checks.h"

namespace pmp {
namespace {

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

std::string_view cure_for_unseen_time(const Summary& summary) {
  const Profile& profile = summary.profile;
  if (profile.is_stopped_by_stub()) return "Short bursts end before gdbserver can stop them; use --stop agent.";
  if (profile.facts.has(fact::kCrowdedOutTime)) return "Raise ulimit -n, so that pmp can watch more processes.";
  return profile.is_remote() ? "Use a higher --rate, and start gdbserver as root or under chrt -f 1."
                             : "Use a higher --rate, and run pmp as root or under chrt -f 1.";
}

}  // namespace

void check_activity(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  // This has its own test against chance, so it holds however few the ticks are.
  if (const Accounts& accounts = summary.accounts; accounts.is_clearly_short()) {
    warnings.add(warning::kUnseenTime,
                 "No sample stands for {} of the CPU time: {}. The shares are of the rest, and their intervals allow "
                 "for what is missing. {}",
                 format_percent(ratio(accounts.unsampled_time, accounts.cpu_time.value_or(0))),
                 accounts.describe_shortfalls(), cure_for_unseen_time(summary));
  }
  if (summary.ticks < kEnoughTicks) return;
  if (facts.has(fact::kAllProcesses)) return;  // An idle machine is not stuck.
  const bool chosen = !summary.view.options().threads.empty() || facts.has(fact::kThreadChoice);
  const bool all = summary.duration == summary.profile.duration && summary.view.options().threads.empty();
  const double busy =
      ratio(std::max(summary.weight, all ? summary.accounts.cpu_time.value_or(0) : 0), summary.duration);
  const double waiting = all ? ratio(facts.count(fact::kWaitTime), summary.duration) : 0;
  const char* who = chosen ? "The chosen threads were" : "The target was";
  if (!summary.profile.is_wall() && busy < kLeastBusyShare) {
    if (busy + waiting + overhead_share(summary.profile, summary.tally, summary.duration) < kLeastBusyShare) {
      warnings.add(warning::kMostlyBlocked,
                   "{} on a CPU for only {} of the time. To see where it waits, use --mode wall.", who,
                   format_percent(busy));
    } else if (waiting > busy) {
      warnings.add(warning::kWaitingForCpu,
                   "{} on a CPU for only {} of the time, and waited for one for {}. To see what else runs, use --all.",
                   who, format_percent(busy), format_percent(std::min(waiting, 1.0)));
    }
  }
  // Other warnings explain these better.
  if (summary.samples == 0 && (summary.accounts.is_clearly_short() || facts.has(fact::kUnfollowedChildren))) return;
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
