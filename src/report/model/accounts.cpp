#include "report/model/accounts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/units.h"
#include "report/model/pools.h"

namespace pmp {
namespace {

/// The kernel counts user and system time in such steps.
constexpr double kClockStep = 10.0 * kMillisecond;

/// The CPU time of some threads, and what their samples make of it.
struct Balance {
  size_t threads = 0;
  double used = 0;
  double sampled = 0;
  double variance = 0;  ///< That chance alone gives `sampled`.

  /// By how many standard deviations the samples fall short, if they may lack `slack` anyway. This is the deviance of
  /// a Poisson count, as the normal curve makes too little of no sample where ten are due.
  double shortfall_beyond(double slack) const {
    if (used - slack <= std::max(sampled, 0.0)) return 0;
    const double samples_per_time = used / std::max(variance, 1.0);
    const double due = (used - slack) * samples_per_time;
    const double had = std::max(sampled, 0.0) * samples_per_time + 0.5;
    return had >= due ? 0 : std::sqrt(2 * std::max(due - had + had * std::log(had / due), 0.0));
  }
};

}  // namespace

void SampledTime::add(const Catalog& catalog, const Sample& sample) {
  const auto weight = static_cast<double>(sample.weight);
  all += weight;
  if (!sample.running) return;
  running += weight;
  squares += ratio(weight * weight, sample.count);
  const Catalog::Location& leaf = catalog.leaf_of(sample.stack);
  // An inferred sample has its share from the kernel's split.
  if (leaf.at_syscall && catalog.modules[leaf.module].path != kInferredModule) at_syscalls += weight;
}

Accounts::Accounts(const Profile& profile, const std::vector<SampledTime>& sampled,
                   const std::optional<std::vector<Id>>& chosen)
    : is_of_processes_(!chosen) {
  if (!profile.is_ordered() || profile.facts.has(fact::kImported) || profile.ticks == 0) return;
  std::vector<Id> threads = chosen ? *chosen : std::vector<Id>(sampled.size());
  if (!chosen) std::iota(threads.begin(), threads.end(), 0);
  SampledTime all;
  for (const Id thread : threads) {
    for (const auto part : {&SampledTime::all, &SampledTime::running, &SampledTime::at_syscalls, &SampledTime::squares})
      all.*part += sampled[thread].*part;
  }
  find_shortfalls(profile, sampled, threads);
  double missing = 0;
  for (const Shortfall& each : shortfalls) missing += each.time;
  unsampled_time = std::max(unsampled_time, missing);
  missing_share = ratio(missing, missing + all.all);
  check_split(profile, all, threads);
  check_lateness(profile, sampled, threads, all.all);
}

void Accounts::check_lateness(const Profile& profile, const std::vector<SampledTime>& sampled,
                              const std::vector<Id>& threads, double all) {
  constexpr double kNegligible = 0.02;
  constexpr double kNeverSleeps = 0.85;
  // The fact does not say of which threads it is.
  double in_bursts = 0;
  for (const Id thread : threads) {
    if (ratio(sampled[thread].running, profile.duration) < kNeverSleeps) in_bursts += sampled[thread].running;
  }
  const double share = ratio(std::min(static_cast<double>(profile.facts.count(fact::kLateTime)), in_bursts), all);
  if (share < kNegligible) return;
  late_share = share;
  misplaced_share = std::max(misplaced_share, late_share);
}

void Accounts::find_shortfalls(const Profile& profile, const std::vector<SampledTime>& sampled,
                               const std::vector<Id>& threads) {
  const double slot = ratio(profile.duration, profile.ticks);
  std::map<std::string, Balance> pools;
  // Of one thread alone, as the page asks for each, the name is not needed.
  const std::optional<Pools> names = threads.size() > 1 ? std::optional(Pools(profile.catalog)) : std::nullopt;
  Balance all;
  for (const Id thread : threads) {
    const auto used = static_cast<double>(profile.usage_of(thread).cpu);
    const Catalog::Thread& described = profile.catalog.threads[thread];
    for (Balance* balance : {&pools[names ? names->name_of(described) : described.name], &all}) {
      ++balance->threads;
      balance->used += used;
      balance->sampled += sampled[thread].running;
      balance->variance += used * slot * std::max(1 - ratio(used, profile.duration), 0.0);
    }
  }
  const Facts& facts = profile.facts;
  const auto time_of = [&](NumberFact fact) { return is_of_processes_ ? static_cast<double>(facts.count(fact)) : 0; };
  const double whole =
      std::max({all.used, time_of(fact::kCpuTime), time_of(fact::kUserTime) + time_of(fact::kSystemTime)});
  if (profile.usage.empty() && !(is_of_processes_ && facts.has(fact::kCpuTime))) return;
  cpu_time = whole;
  unsampled_time = std::max(whole - all.sampled, 0.0);

  // The first and the last slot of a run are only partly sampled, which can hide that part of the `counted` time.
  const auto judge = [&](const std::string& name, const Balance& balance, double counted) {
    const double slack =
        2 * (slot * ratio(counted, profile.duration) + kClockStep * std::max(ratio(whole, profile.duration), 1.0)) *
        static_cast<double>(std::max<uint64_t>(facts.count(fact::kRuns), 1));
    const double gap = balance.used - balance.sampled;
    const double beyond_chance = balance.shortfall_beyond(slack);
    if (beyond_chance > 2) shortfalls.push_back({name, balance.threads, gap, beyond_chance > 3});
  };
  // A short-lived thread that was sampled stands for those that were not.
  Balance unseen{0, whole - all.used, 0, (whole - all.used) * slot};
  for (const auto& [name, balance] : pools) {
    judge(name, balance, balance.used);
    unseen.sampled += std::max(balance.sampled - balance.used, 0.0);
  }
  // Without counts by thread, all that can be said is that the samples fall short.
  if (profile.usage.empty()) unseen.threads = all.threads;
  judge(profile.facts.text(fact::kProgram), unseen, std::max<double>(whole, static_cast<double>(profile.duration)));
  std::ranges::stable_sort(shortfalls, std::greater(), &Shortfall::time);
}

bool Accounts::is_clearly_short() const {
  constexpr double kLeastShare = 0.05;
  double certain = 0;
  for (const Shortfall& each : shortfalls) certain += each.certain ? each.time : 0;
  return certain > 0 && certain >= kLeastShare * cpu_time.value_or(0);
}

std::string Accounts::describe_shortfalls() const {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> parts;
  double rest = 0;
  for (const Shortfall& each : shortfalls) {
    if (parts.size() == kMostNamed) {
      rest += each.time;
      continue;
    }
    const std::string who = each.threads == 0   ? "threads or children that pmp did not get to see"
                            : each.threads == 1 ? each.name
                                                : fmt::format("{} ({})", each.name, plural(each.threads, "thread"));
    parts.push_back(fmt::format("{} of {}", format_seconds(each.time / kSecond), who));
  }
  if (rest > 0) parts.push_back(fmt::format("{} of others", format_seconds(rest / kSecond)));
  return join(parts, ", ");
}

void Accounts::check_split(const Profile& profile, const SampledTime& all, const std::vector<Id>& threads) {
  // Only a large difference counts where pmp picks the moment itself, since the kernel's split is itself a sample,
  // and one that a periodic program can dodge.
  constexpr double kLeastThroughStub = 0.02;
  constexpr double kLeastOtherwise = 0.25;
  Usage split;
  for (const Id thread : threads) split += profile.usage_of(thread);
  const auto time_of = [&](NumberFact fact) { return std::clamp<Nanos>(profile.facts.number(fact), 0, kNever); };
  const Usage whole{0, time_of(fact::kUserTime), time_of(fact::kSystemTime)};
  if (is_of_processes_ && whole.user + whole.system > split.user + split.system) split = whole;
  const auto counted = static_cast<double>(split.user + split.system);
  if (counted == 0) return;
  kernel_share = ratio(split.system, counted);
  syscall_share = ratio(all.at_syscalls, all.running);
  // In wall mode a thread that has woken counts as running while it waits for a CPU, still in its call.
  if (profile.is_wall() || all.running == 0) return;

  const double excess = syscall_share - *kernel_share;
  const double middle = (syscall_share + *kernel_share) / 2;
  const double chance =
      std::sqrt(middle * (1 - middle) * (ratio(all.squares, all.running * all.running) + kClockStep / counted));
  const bool by_stub = profile.is_stopped_by_stub();
  overstates_syscalls = excess > (by_stub ? kLeastThroughStub : kLeastOtherwise) + 3 * chance;
  // The split is too rough to say how many of those samples are right.
  const double misplaced = overstates_syscalls ? syscall_share : by_stub ? std::max(excess, 0.0) : 0;
  misplaced_share = misplaced * ratio(all.running, all.all);
}

}  // namespace pmp
