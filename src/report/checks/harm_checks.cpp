// What the stops cost the target, and what they may have done to it.

#include "base/units.h"
#include "report/checks/checks.h"
#include "report/model/harm_text.h"
#include "report/model/remark_text.h"

namespace pmp {
namespace {

constexpr double kMostOverhead = 0.12;  ///< A little above what --max-overhead allows by default.
constexpr double kMostOverBudget = 1.4;
constexpr double kMostInferredShare = 0.01;
constexpr double kLeastRateShare = 0.9;

/// All the harm, in the words of its first few kinds.
std::vector<std::string> harm_in_words(const Facts& facts) {
  constexpr size_t kMostNamed = 4;
  std::vector<Harm> harms = facts.harms(fact::kHarmed);
  // What only may have happened is no warning. The report has a line for it.
  std::erase_if(harms, [](const Harm& harm) { return harm.effect == Harm::Effect::eintr_at_ends; });
  // Older recordings have only the totals.
  for (const auto& [total, effect] :
       {std::pair(fact::kInterrupted, Harm::Effect::eintr), std::pair(fact::kShortWrites, Harm::Effect::short_count)}) {
    uint64_t unnamed = facts.count(total);
    for (const Harm& harm : harms) unnamed -= harm.effect == effect ? std::min(harm.count, unnamed) : 0;
    if (unnamed > 0) harms.push_back({"", "", effect, unnamed});
  }
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(harms.size(), kMostNamed); ++i) parts.push_back(describe_harm(harms[i]));
  if (harms.size() > kMostNamed) parts.push_back(fmt::format("-f json lists {} more", harms.size() - kMostNamed));
  return parts;
}

void check_overhead(const Summary& summary, WarningList& warnings) {
  const Profile& profile = summary.profile;
  const Facts& facts = profile.facts;
  const Tally& tally = summary.tally;
  const double overhead =
      std::max(overhead_share(profile, tally, summary.duration), tally.held_share(summary.duration));
  const double budget = ratio(facts.count(fact::kMaxOverheadPpm), 1e6);
  const bool over_budget = budget > 0 && overhead > kMostOverBudget * budget && summary.duration >= kSecond;
  const double tracing = ratio(facts.count(fact::kTracingTime), profile.duration);
  const bool has_stops = tally.by_cause[static_cast<size_t>(StopCause::sample)] >= kFewestForShare;
  if (!over_budget && (overhead <= kMostOverhead || (!has_stops && tracing == 0))) return;
  std::string cause = "Lower --rate or --max-overhead.";
  if (tracing > overhead / 2) {
    cause = "Each thread that starts or ends has to wait for gdbserver, at any rate. Use --stop agent.";
  } else if (ratio(tally.not_for_samples, summary.duration) > overhead / 2) {
    cause =
        tally.longest && tally.longest->cause == StopCause::lost_link
            ? "Most of that was a stop during which the link was lost. With --stop agent, no stop depends on the link."
            : "Most of that went to attaching and detaching, which count for less in a longer run.";
  } else if (over_budget && profile.is_remote()) {
    cause =
        "The rate controls only the samples, and downloads and the agent's reports share the program's CPU too. "
        "Give --sysroot, or sample for longer.";
  } else if (over_budget) {
    cause =
        "The rate controls only the stops, and pmp's analysis shares the program's CPU too. Keep them apart with "
        "taskset, or sample for longer.";
  }
  warnings.add(warning::kIntrusive, "The target lost about {} of its time to profiling, {}. {}",
               format_percent(overhead),
               over_budget ? fmt::format("more than --max-overhead {}", format_percent(budget))
                           : "which can change what it does",
               cause);
}

}  // namespace

void check_burden(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  // A dump has no length of which its stops could be a share.
  constexpr uint64_t kMostTicksOfDump = 4;
  if (summary.profile.ticks > kMostTicksOfDump) check_overhead(summary, warnings);
  const double asked = summary.profile.asked_rate();
  if (summary.achieved_rate() < kLeastRateShare * asked && to_seconds(summary.duration) * asked >= kEnoughTicks) {
    const auto slowed_by = [&](NumberFact ticks) { return facts.count(ticks) * 2 > summary.profile.ticks; };
    std::pair cause_and_cure("as each tick takes too long", "sample for longer");
    if (facts.has(fact::kLinkTicks))
      cause_and_cure = {"as the link could not carry more", "use a faster one or sample for longer"};
    if (slowed_by(fact::kBudgetTicks))
      cause_and_cure = {"to keep the cost within --max-overhead", "raise --max-overhead or sample for longer"};
    warnings.add(warning::kRateNotReached, "The rate was {} and not {}, {}. For more samples, {}.",
                 format_rate(summary.achieved_rate()), format_rate(asked), cause_and_cure.first, cause_and_cure.second);
  }

  if (facts.has(fact::kRealTime)) {
    const char* cure = summary.profile.is_stopped_by_stub()
                           ? "Start gdbserver under chrt -f with a higher priority, or they can starve it. "
                           : "";
    if (facts.has(fact::kOutranked))
      cure = summary.profile.is_remote()
                 ? "They outrank the agent, and can starve it: start gdbserver as root, under chrt -f with a higher "
                   "priority. "
                 : "They outrank pmp, and can starve it: run it as root, or under chrt -f with a higher priority. ";
    warnings.add(warning::kRealTime,
                 "Real-time threads: {}. {}Deadlines and watchdogs run on during a stop; --max-hold sets a limit.",
                 join(facts.list(fact::kRealTime), ", "), cure);
  }
}

void check_harm(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  for (const std::string& risk : describe_remarks(facts, fact::kRisks)) warnings.add(warning::kIntrusive, "{}", risk);
  if (const std::vector<std::string> harms = harm_in_words(facts); !harms.empty()) {
    warnings.add(warning::kIntrusive, "The program was disturbed: {}. {}", join(harms, "; "),
                 facts.is(fact::kStopMethod, StopMethod::batch) && facts.has(fact::kInterrupted)
                     ? "Use --stop agent or --stop thread, which leave sleepers alone."
                     : "If it does not cope with that, sample only its other threads, with --thread.");
  }
  const double inferred = ratio(facts.number(fact::kInferredTime), summary.weight);
  if (facts.has(fact::kLeftAlone) && (inferred > kMostInferredShare || !facts.has(fact::kInferredTime))) {
    const std::string share =
        fmt::format("So {} of the samples' time is inferred, with the callers that were last seen. ",
                    format_duration(facts.number(fact::kInferredTime)));
    warnings.add(warning::kLeftAlone, "To do no harm, {}. {}--accept-risk stops such threads anyway.",
                 join(describe_remarks(facts, fact::kLeftAlone), "; "), inferred > 0 ? share : "");
  }
  if (facts.has(fact::kUnstoppable)) {
    warnings.add(
        warning::kUnstoppableThread,
        "A thread did not stop in time, as in an uninterruptible sleep, so pmp could not see whether its system "
        "call was cut short. The others were sampled; --mode wall shows where it waits.");
  }
}

}  // namespace pmp
