#include "report/model/stalls.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "report/model/locks.h"
#include "report/model/pools.h"
#include "report/model/stall_search.h"

namespace pmp {
namespace {

bool sleeps_for_a_time(std::string_view call) { return contains(call, "nanosleep") || call == "restart_syscall"; }

bool sleeps_until_event(std::string_view call) {
  constexpr auto kParts = std::to_array<std::string_view>({"futex", "poll", "select", "read", "recv", "accept", "wait",
                                                           "pause", "suspend", "getevents", "uring", "rcv", "receive"});
  return call.empty() ||
         (!sleeps_for_a_time(call) && std::ranges::any_of(kParts, [&](auto part) { return contains(call, part); }));
}

Nanos slot_of(const Summary& summary) {
  return std::max<Nanos>(static_cast<Nanos>(ratio(summary.duration, summary.ticks)), 1);
}

/// Keeps the moments whose key is the most frequent, or of two as frequent, that which stands for more time.
void keep_most_common(std::vector<Moment>& moments, const auto& key_of) {
  std::map<decltype(key_of(moments.front())), std::pair<size_t, Nanos>> votes;
  for (const Moment& moment : moments) {
    auto& [count, time] = votes[key_of(moment)];
    ++count;
    time += moment.weight;
  }
  std::erase_if(moments, [&, winner = heaviest_of(votes)](const Moment& moment) { return key_of(moment) != winner; });
}

class StallAnalysis {
 public:
  explicit StallAnalysis(const Summary& summary)
      : summary_(summary), catalog_(summary.profile.catalog), doings_(summary.profile, summary.view.options()) {}

  std::vector<Stall> run() {
    summary_.profile.replay({[this](const Sample& sample) { add(sample); }});
    for (auto& [id, thread] : threads_) {
      std::ranges::stable_sort(thread.moments, {}, &Moment::time);
      thread.usual = heaviest_of(thread.weights);
    }
    std::vector<Stall> stalls;
    for (const auto& [id, thread] : threads_) {
      if (!summary_.view.admits_thread(id)) continue;
      const size_t first = stalls.size();
      for (const Stretch& stretch : search_stalls(thread.moments, pieces_, ticks_of(thread), slot_))
        stalls.push_back(describe(id, stretch));
      find_repeats(std::span(stalls).subspan(first));
    }
    std::ranges::stable_sort(stalls, std::greater(), &Stall::length);
    return stalls;
  }

 private:
  struct Thread {
    std::vector<Moment> moments;
    std::map<Nanos, std::pair<Id, int>> waits;  ///< By time: the lock and its holder.
    std::map<Id, double> weights;               ///< By piece.
    Id usual = 0;

    std::optional<std::pair<Id, int>> wait_at(const Moment& moment) const {
      const auto wait = waits.find(moment.time);
      return wait == waits.end() ? std::nullopt : std::optional(wait->second);
    }
  };

  /// The part of a stall in which one thread was seen to hold the lock.
  struct Hold {
    Id lock = 0;
    int holder = 0;
    Moment first;
    Moment last;
  };

  /// In wall mode the samples show how long the thread has lived. In cpu mode it may have slept before or after them.
  double ticks_of(const Thread& thread) const {
    const auto all = static_cast<double>(summary_.ticks);
    if (!summary_.profile.is_wall()) return all;
    return std::min(all, ratio(thread.moments.back().time - thread.moments.front().time, slot_) + 1);
  }

  Id piece_in(Id parent, Id label, std::string state) {
    const auto [entry, fresh] =
        piece_index_.try_emplace({parent, label, std::move(state)}, static_cast<Id>(pieces_.size()));
    if (fresh) pieces_.push_back({parent, pieces_[parent].depth + 1, label});
    return entry->second;
  }

  Id piece_of(const Sample& sample) {
    const auto [entry, fresh] = pieces_by_stack_.try_emplace({sample.stack, sample.running, sample.lock.has_value()});
    if (!fresh) return entry->second;
    Id piece = 0;
    for (const Step& step : doings_.path_of(sample.stack)) piece = piece_in(piece, step.label, "");
    const Doing& doing = doings_.of(sample.stack, sample.running);
    const std::string& call = catalog_.leaf_of(sample.stack).call;
    piece = piece_in(piece, pieces_[piece].label,
                     sample.running ? "running" : doing.place + doing.state() + (sample.lock ? " for a lock" : ""));
    pieces_[piece].waits_for_lock = sample.lock.has_value();
    pieces_[piece].waits_for_event = !sample.running && !sample.lock && sleeps_until_event(call);
    return entry->second = piece;
  }

  void add(const Sample& sample) {
    const ViewOptions& options = summary_.view.options();
    if (sample.time < options.from || sample.time >= options.to) return;
    Thread& thread = threads_[sample.thread];
    // In cpu mode a tick without a sample is one at which the thread did not run.
    const uint64_t last_tick = thread.moments.empty() ? 0 : thread.moments.back().tick;
    const bool follows_on = summary_.profile.is_wall() || sample.tick == last_tick + 1;
    const Id piece = piece_of(sample);
    thread.moments.push_back(
        {sample.time, sample.weight, piece, sample.stack, sample.running, sample.reused, follows_on, sample.tick});
    thread.weights[piece] += static_cast<double>(sample.weight);
    if (sample.lock) thread.waits[sample.time] = {*sample.lock, sample.holder};
  }

  /// The first sample of a stay is often still on its way in, so the line and the call are those of most samples too.
  Moment most_common(std::vector<Moment> moments) {
    keep_most_common(moments, [](const Moment& moment) { return moment.piece; });
    keep_most_common(moments, [this](const Moment& moment) {
      const Doing& doing = doings_.of(moment.stack, moment.running);
      return std::pair(doing.place, doing.library_call);
    });
    return moments.front();
  }

  Stall describe(Id id, const Stretch& stretch) {
    const Thread& thread = threads_.at(id);
    const auto inside = std::span(thread.moments).subspan(stretch.first, stretch.end - stretch.first);
    const Nanos first = inside.front().time;
    const Nanos last = inside.back().time;
    // It began between the tick before its first sample and that sample, and ended likewise.
    const bool wall = summary_.profile.is_wall();
    const Nanos before = wall && stretch.first > 0 ? first - thread.moments[stretch.first - 1].time : slot_;
    const Nanos after = wall && stretch.end < thread.moments.size() ? thread.moments[stretch.end].time - last : slot_;
    const Moment typical = most_common({inside.begin(), inside.end()});
    Stall stall{id,
                std::max<Nanos>(first - before / 2, 0),
                last - first + (before + after) / 2,
                last - first,
                last - first + before + after,
                doings_.label(pieces_[stretch.piece].label),
                doings_.of(typical.stack, typical.running)};
    Hold hold;
    if (const auto wait = thread.wait_at(typical)) {
      stall.lock = lock_title(catalog_.locks[wait->first]);
      hold = main_hold(thread, inside, wait->first);
    }
    stall.meanwhile = others_during(id, inside.front(), inside.back(), hold);
    return stall;
  }

  static Hold main_hold(const Thread& waiter, std::span<const Moment> stall, Id lock) {
    std::vector<Moment> waits;
    std::ranges::copy_if(stall, std::back_inserter(waits), [&](const Moment& moment) {
      const auto wait = waiter.wait_at(moment);
      return wait && wait->first == lock;
    });
    const auto holder_at = [&](const Moment& moment) { return waiter.waits.at(moment.time).second; };
    keep_most_common(waits, holder_at);
    return {lock, holder_at(waits.front()), waits.front(), waits.back()};
  }

  /// Empty unless the thread was seen for half of that time, leaving out the ticks that pmp missed.
  std::vector<Moment> moments_during(const Thread& thread, const Moment& from, const Moment& to) const {
    auto first = std::ranges::lower_bound(thread.moments, from.time, {}, &Moment::time);
    const auto end = std::ranges::upper_bound(thread.moments, to.time, {}, &Moment::time);
    // A thread that is slow to stop has one sample for all the ticks that this has taken.
    if (first != thread.moments.begin() && first[-1].running && first[-1].weight > from.time - first[-1].time + slot_)
      --first;
    double seen = 0;
    for (auto each = first; each != end; ++each)
      seen += static_cast<double>(each->running ? std::max(each->weight, slot_) : slot_);
    const double watched =
        std::min(static_cast<double>(to.time - from.time), to.ticks_since(from) * static_cast<double>(slot_));
    return {first, 2 * seen < watched ? first : end};
  }

  /// A holder that waits for the lock has let go by the time of that sample, unless it is waiting for itself.
  std::vector<Moment> moments_holding(const Thread& holder, const Hold& hold) const {
    std::vector<Moment> moments = moments_during(holder, hold.first, hold.last);
    std::erase_if(moments, [&](const Moment& moment) {
      const auto wait = holder.wait_at(moment);
      return wait && wait->first == hold.lock && wait->second != hold.holder;
    });
    return moments;
  }

  std::vector<Stall::Other> others_during(Id stalled, const Moment& from, const Moment& to, const Hold& hold) {
    std::vector<Stall::Other> others;
    for (const auto& [id, thread] : threads_) {
      if (id == stalled) continue;
      const bool holds = hold.holder != 0 && catalog_.threads[id].tid == hold.holder;
      std::vector<Moment> moments = holds ? moments_holding(thread, hold) : moments_during(thread, from, to);
      if (moments.empty()) continue;
      const Moment typical = most_common(std::move(moments));
      if (!holds && !typical.running && typical.piece == thread.usual) continue;
      Stall::Other other{holds ? catalog_.threads[id].name : pools_.name_of(catalog_.threads[id]),
                         doings_.of(typical.stack, typical.running), holds};
      const auto is_same = [&](const Stall::Other& each) {
        return each.thread == other.thread && each.doing.function.name == other.doing.function.name;
      };
      if (holds || std::ranges::none_of(others, is_same)) others.push_back(std::move(other));
    }
    std::ranges::stable_sort(others, std::greater(), [](const Stall::Other& other) {
      return std::pair(other.holds_the_lock, other.doing.running);
    });
    return others;
  }

  /// `stalls` are of one thread, in the order of time.
  void find_repeats(std::span<Stall> stalls) const {
    std::map<std::string, std::vector<Stall*>> by_function;
    for (Stall& stall : stalls) by_function[stall.function.name].push_back(&stall);
    for (const auto& [function, alike] : by_function) {
      std::vector<Nanos> gaps;
      for (size_t i = 1; i < alike.size(); ++i) gaps.push_back(alike[i]->from - alike[i - 1]->from);
      std::ranges::sort(gaps);
      const Nanos median = gaps.empty() ? 0 : gaps[gaps.size() / 2];
      std::vector<Nanos> regular;
      std::ranges::copy_if(gaps, std::back_inserter(regular),
                           [&](Nanos gap) { return std::abs(gap - median) <= median / 10 + 2 * slot_; });
      const bool is_steady = regular.size() >= 2 && 4 * regular.size() >= 3 * gaps.size();
      const auto mean = static_cast<Nanos>(ratio(std::accumulate(regular.begin(), regular.end(), 0.0), regular.size()));
      for (Stall* stall : alike) {
        stall->repeats = alike.size();
        if (is_steady) stall->period = mean;
      }
    }
  }

  const Summary& summary_;
  const Catalog& catalog_;
  Doings doings_;
  Pools pools_{catalog_};
  Nanos slot_ = slot_of(summary_);
  std::vector<CodePiece> pieces_{{}};
  std::map<std::tuple<Id, Id, std::string>, Id> piece_index_;
  std::map<std::tuple<Id, bool, bool>, Id> pieces_by_stack_;
  std::map<Id, Thread> threads_;
};

}  // namespace

std::vector<Stall> find_stalls(const Summary& summary) {
  return summary.profile.is_ordered() ? StallAnalysis(summary).run() : std::vector<Stall>();
}

Nanos shortest_visible_stall(const Summary& summary) {
  return std::min(slot_of(summary), kNever / 8) * static_cast<Nanos>(kFewestInStall + 1);
}

}  // namespace pmp
