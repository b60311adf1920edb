// Whether the way of sampling has overstated or missed some of the time.

#include "base/units.h"
#include "report/checks/checks.h"
#include "run/limits.h"

namespace pmp {
namespace {

constexpr double kMostSyscallShare = 0.1;
constexpr double kMostLateShare = 0.05;
constexpr uint64_t kManyShortLived = 5;

}  // namespace

void check_bias(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  double at_syscalls = 0;
  for (const StackTotal& stack : summary.stacks) {
    if (stack.running && summary.leaf_of(stack).at_syscall) at_syscalls += stack.weight_from_other_cpu;
  }
  const double share = ratio(at_syscalls, summary.weight - summary.blocked_weight);
  const char* cure = summary.profile.is_stopped_by_stub() ? "Use --stop agent."
                     : summary.profile.is_remote() ? "Pin the program and gdbserver to the same CPU with taskset."
                                                   : "Pin the program and pmp to the same CPU with taskset.";
  if (const Accounts& accounts = summary.accounts; accounts.overstates_syscalls) {
    warnings.add(
        warning::kSyscallBias,
        "{} of the samples' time is at system calls, but the kernel counts only {} as system time. These stops "
        "are drawn to system calls, so the shares below are wrong, and their intervals allow for that. {}",
        format_percent(accounts.syscall_share), format_percent(accounts.kernel_share.value_or(0)), cure);
  } else if (share > kMostSyscallShare && summary.samples >= kFewestForRanking) {
    warnings.add(warning::kSyscallBias,
                 "{} of the running time is at system calls, and stops that come from another CPU overstate those. {}",
                 format_percent(share), cure);
  }
  // The warning about system calls says as much.
  if (const Accounts& accounts = summary.accounts;
      accounts.late_share >= kMostLateShare && !accounts.overstates_syscalls) {
    warnings.add(warning::kLateStops,
                 "The program works in short bursts, and the stops come too late for the start of each. Up to {} "
                 "of the time may be in the wrong function, and the intervals allow for that. {}",
                 format_percent(accounts.late_share), cure);
  }
  if (facts.count(fact::kShortLived) >= kManyShortLived) {
    warnings.add(warning::kShortLivedThreads,
                 "{} ended within ten ticks, and shorter ones may never have been seen, so their share may be too low. "
                 "Use a higher --rate.",
                 plural(facts.count(fact::kShortLived), "thread"));
  }
  if (facts.has(fact::kUnwatched)) {
    warnings.add(
        warning::kTooManyThreads,
        "{} beyond the first {} were not sampled, as gdbserver has too few file descriptors. Use --stop agent.",
        plural(facts.count(fact::kUnwatched), "thread"), kMaxWatched);
  }
}

}  // namespace pmp
