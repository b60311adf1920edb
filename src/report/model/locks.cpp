#include "report/model/locks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "report/model/pools.h"

namespace pmp {
namespace {

/// The samples of one thread, or pool, in one function.
struct PartySums {
  std::set<Id> threads;
  std::map<const Doing*, double> doings;
  std::vector<double> bins;
  double weight = 0;
  uint64_t count = 0;
};
/// By the thread's name and id, and the function's name.
using Parties = std::map<std::tuple<std::string, int, std::string>, PartySums>;

struct LockSums {
  Catalog::Lock lock;
  Parties waiters;
  Parties holders;
  std::vector<double> bins;
  std::map<uint64_t, double> by_tick;
  double weight = 0;
  double unexplained = 0;  ///< Without a holder, or without its stack.
};

class LockAnalysis {
 public:
  LockAnalysis(const Summary& summary, PartyKind kind)
      : summary_(summary),
        catalog_(summary.profile.catalog),
        kind_(kind),
        doings_(summary.profile, summary.view.options()) {}

  std::vector<LockReport> run() {
    summary_.profile.replay({[this](const Sample& sample) { note_wait(sample); }});
    if (waits_.empty()) return {};
    summary_.profile.replay({[this](const Sample& sample) { note_if_holder(sample); }});
    for (const Sample& wait : waits_) add(wait);
    std::vector<LockReport> reports;
    for (const auto& [key, sums] : locks_) {
      reports.push_back({sums.lock, sums.weight / kSecond, parties_of(sums, sums.waiters, 0),
                         parties_of(sums, sums.holders, sums.unexplained / sums.weight)});
    }
    for (LockReport& report : reports) {
      if (report.lock.kind != WaitKind::lock) report.holders.clear();
    }
    std::ranges::stable_sort(reports, std::greater(), [](const LockReport& report) {
      return std::pair(report.lock.kind == WaitKind::lock, report.waited);
    });
    return reports;
  }

 private:
  void note_wait(const Sample& sample) {
    thread_times_[sample.thread] += summary_.view.admits(sample) ? static_cast<double>(sample.weight) : 0;
    if (!sample.lock || !summary_.view.admits(sample)) return;
    waits_.push_back(sample);
    if (sample.holder != 0) moments_[sample.holder].try_emplace(sample.tick);
  }

  /// A sample shows a holder at its own tick. One that was reused also shows it at the ticks since its last. And a stop
  /// that lasts until the next tick leaves that one without a sample, so it stands for both.
  void note_if_holder(const Sample& sample) {
    const int tid = catalog_.threads[sample.thread].tid;
    const auto wanted = moments_.find(tid);
    if (wanted == moments_.end()) return;
    known_threads_[tid] = sample.thread;
    const uint64_t before = std::exchange(last_ticks_[tid], sample.tick);
    for (auto moment = wanted->second.lower_bound(sample.reused ? std::min(before + 1, sample.tick) : sample.tick);
         moment != wanted->second.end() && moment->first <= sample.tick; ++moment) {
      moment->second = sample;
    }
    const auto next = wanted->second.find(sample.tick + 1);
    if (sample.hold > 0 && next != wanted->second.end() && wanted->second.contains(sample.tick)) next->second = sample;
  }

  void add(const Sample& wait) {
    const Catalog::Lock& lock = catalog_.locks[*wait.lock];
    // Merged runs have a global at different addresses.
    const bool by_name = !lock.name.empty() && summary_.profile.facts.has(fact::kRuns);
    LockSums& sums = locks_[{lock.name, by_name ? 0 : lock.pid, by_name ? 0 : lock.address}];
    const auto weight = static_cast<double>(wait.weight);
    sums.lock = lock;
    sums.weight += weight;
    sums.by_tick[wait.tick] += weight;
    add_to_bins(sums.bins, wait);
    add_to(sums.waiters, wait.thread, &doings_.of(wait.stack, false), wait);

    std::optional<Sample> holder = wait.holder == 0 ? std::nullopt : moments_[wait.holder][wait.tick];
    const auto known = known_threads_.find(wait.holder);
    const std::optional<Id> thread = holder                          ? holder->thread
                                     : known == known_threads_.end() ? std::optional<Id>()
                                                                     : known->second;
    // It had let go by the time of its sample, unless it waits for a lock that it holds itself.
    if (holder && holder->lock == wait.lock && holder->holder != wait.holder) holder.reset();
    sums.unexplained += holder ? 0 : weight;
    add_to(sums.holders, thread, holder ? &doings_.of(holder->stack, holder->running) : nullptr, wait);
  }

  void add_to_bins(std::vector<double>& bins, const Sample& wait) const {
    bins.resize(summary_.bin_weights.size());
    const auto bin =
        static_cast<size_t>(ratio(wait.time - summary_.from, summary_.duration) * static_cast<double>(bins.size()));
    bins[std::min(bin, bins.size() - 1)] += static_cast<double>(wait.weight);
  }

  void add_to(Parties& parties, std::optional<Id> thread, const Doing* doing, const Sample& wait) {
    const Catalog::Thread who = thread ? catalog_.threads[*thread] : Catalog::Thread();
    const bool pooled = thread && kind_ == PartyKind::pools;
    PartySums& sums = parties[{pooled ? pools_.name_of(who) : who.name, pooled ? 0 : who.tid,
                               doing == nullptr ? "" : doing->function.name}];
    if (thread) sums.threads.insert(*thread);
    if (doing != nullptr) sums.doings[doing] += static_cast<double>(wait.weight);
    sums.weight += static_cast<double>(wait.weight);
    sums.count += wait.count;
    add_to_bins(sums.bins, wait);
  }

  /// Any of the `unexplained` share may be any holder's.
  std::vector<LockReport::Party> parties_of(const LockSums& lock, const Parties& parties, double unexplained) {
    // The threads that wait at one tick all see the same holder, so they count as one sample.
    double squares = 0;
    for (const auto& [tick, weight] : lock.by_tick) squares += weight * weight;
    const double independent = lock.weight * lock.weight / squares;
    std::vector<LockReport::Party> all;
    for (const auto& [key, sums] : parties) {
      LockReport::Party& party = all.emplace_back(LockReport::Party{std::get<0>(key), std::get<1>(key)});
      if (!sums.doings.empty()) party.doing = *heaviest_of(sums.doings);
      const double share = sums.weight / lock.weight;
      const auto interval_of = [&](double samples) {
        const Interval interval = wilson(share, samples);
        return Interval{interval.low, std::min(interval.high + (party.doing ? unexplained : 0), 1.0)};
      };
      const double effective = effective_samples(sums.bins, lock.bins, independent);
      party.share = {sums.count,
                     share,
                     effective,
                     interval_of(effective),
                     sums.weight / kSecond,
                     independent,
                     interval_of(independent)};
      double own_time = 0;
      for (const Id thread : sums.threads) own_time += thread_times_[thread];
      party.share_of_own_time = ratio(sums.weight, own_time);
    }
    std::ranges::stable_sort(all, std::greater(), [](const LockReport::Party& party) { return party.share.share; });
    return all;
  }

  const Summary& summary_;
  const Catalog& catalog_;
  PartyKind kind_;
  Doings doings_;
  Pools pools_{catalog_};
  std::vector<Sample> waits_;
  std::map<Id, double> thread_times_;
  /// By a holder's id and the tick: its own sample.
  std::map<int, std::map<uint64_t, std::optional<Sample>>> moments_;
  std::map<int, uint64_t> last_ticks_;
  std::map<int, Id> known_threads_;
  std::map<std::tuple<std::string, int, uint64_t>, LockSums> locks_;
};

}  // namespace

std::vector<LockReport> find_locks(const Summary& summary, PartyKind kind) { return LockAnalysis(summary, kind).run(); }

std::string lock_title(const Catalog::Lock& lock) {
  return lock.name.empty() ? fmt::format("{} at {:#x}", name_of(lock.kind), lock.address) : lock.name;
}

}  // namespace pmp
