#include "report/model/stall_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace pmp {
namespace {

/// How many stretches as long as a stall chance may give one piece of code in a run.
constexpr double kChanceStretches = 0.002;

class StallSearch {
 public:
  StallSearch(std::span<const Moment> moments, std::span<const CodePiece> pieces, double ticks, Nanos slot)
      : moments_(moments), pieces_(pieces), slot_(slot), ticks_(std::max(ticks, static_cast<double>(moments.size()))) {
    for (size_t i = 1; i < moments.size(); ++i)
      ticks_until_.push_back(ticks_until_.back() + ticks_between(moments[i - 1], moments[i]));
    std::map<Id, double> asleep;
    for (const Moment& moment : moments) {
      sampled_time_ += static_cast<double>(moment.weight);
      if (!moment.running && !pieces[moment.piece].waits_for_lock)
        asleep[moment.piece] += static_cast<double>(moment.weight);
    }
    for (const auto& [piece, time] : asleep) {
      if (2 * time > sampled_time_) usual_sleep_ = piece;
    }
  }

  std::vector<Stretch> run() {
    // Stalls make all other code seem rarer than it is in the thread's cycle, so a second search leaves them out.
    std::vector<Stretch> stalls;
    for (int search = 0; search < 2; ++search) {
      candidates_.clear();
      find_unlikely_stretches(stalls);
      find_long_sleeps();
      stalls = without_overlaps();
    }
    return normally_cycles(stalls) ? stalls : std::vector<Stretch>();
  }

 private:
  /// Ticks that pmp missed count only if the thread slept through them. Otherwise it could have been anywhere.
  double ticks_between(const Moment& before, const Moment& after) const {
    return after.slept_through ? ratio(after.time - before.time, slot_) : after.ticks_since(before);
  }

  /// In ticks. A thread that has slept for long is sampled at only some.
  double length_of(const Stretch& stretch) const {
    const double spanned = ticks_until_[stretch.end - 1] - ticks_until_[stretch.first];
    return std::max(static_cast<double>(stretch.end - stretch.first), std::floor(spanned));
  }

  bool is_long(const Stretch& stretch) const { return length_of(stretch) >= kFewestInStall; }

  bool is_within(Id piece, Id outer) const {
    while (pieces_[piece].depth > pieces_[outer].depth) piece = pieces_[piece].parent;
    return piece == outer;
  }

  /// Every unbroken stay in a piece of code, at any depth.
  std::map<Id, std::vector<Stretch>> stays() const {
    std::map<Id, std::vector<Stretch>> by_piece;
    for (size_t i = 0; i < moments_.size(); ++i) {
      for (Id piece = moments_[i].piece; piece != 0; piece = pieces_[piece].parent) {
        std::vector<Stretch>& own = by_piece[piece];
        if (own.empty() || own.back().end != i || !moments_[i].follows_on) own.push_back({i, i, piece});
        ++own.back().end;
      }
    }
    return by_piece;
  }

  /// A thread that cycles faster than the ticks is found in a piece of code at random, as often as that piece's share
  /// says. A stretch counts if it is too long for that.
  void find_unlikely_stretches(const std::vector<Stretch>& known_stalls) {
    for (auto& [piece, own] : stays()) {
      double elsewhere = 0;
      for (const Stretch& stall : known_stalls)
        elsewhere += is_within(stall.piece, piece) || is_within(piece, stall.piece) ? 0 : length_of(stall);
      std::ranges::sort(own, {}, [this](const Stretch& stretch) { return length_of(stretch); });
      double total = 0;
      for (const Stretch& stretch : own) total += length_of(stretch);
      // From the shortest on, so that each is judged by the share that the piece has outside of the stalls.
      double shorter = 0;
      for (auto stretch = own.begin(); stretch != own.end(); shorter += length_of(*stretch++)) {
        const double longer = total - shorter;
        const double share = (shorter + 1) / std::max(ticks_ - longer - elsewhere, 1.0);
        if (!is_long(*stretch) || 2 * longer > ticks_ ||
            ticks_ * std::pow(share, length_of(*stretch)) > kChanceStretches)
          continue;
        std::copy_if(stretch, own.end(), std::back_inserter(candidates_),
                     [this](const Stretch& each) { return !is_idle(each); });
        break;
      }
    }
  }

  /// A thread that keeps waking in its usual sleep is cycling. One sleep there that is too long is
  /// find_long_sleeps()'s.
  bool is_idle(const Stretch& stretch) const {
    const auto part = moments_.subspan(stretch.first, stretch.end - stretch.first);
    const auto waiting = std::ranges::count_if(
        part, [this](const Moment& each) { return pieces_[each.piece].waits_for_event || each.piece == usual_sleep_; });
    return 2 * static_cast<size_t>(waiting) > part.size();
  }

  /// The kernel's counters prove that these were one sleep, whatever chance could do.
  void find_long_sleeps() {
    std::map<Id, std::vector<Stretch>> by_piece;
    for (size_t first = 0, end = 0; first < moments_.size(); first = end) {
      for (end = first + 1; end < moments_.size() && moments_[end].slept_through;) ++end;
      if (!moments_[first].running) by_piece[moments_[first].piece].push_back({first, end, moments_[first].piece});
    }
    for (auto& [id, sleeps] : by_piece) {
      std::ranges::sort(sleeps, {}, [this](const Stretch& stretch) { return length_of(stretch); });
      const CodePiece& piece = pieces_[id];
      double total = 0;
      for (const Stretch& sleep : sleeps) total += length_of(sleep);
      const auto long_ones =
          static_cast<size_t>(std::ranges::count_if(sleeps, [this](const Stretch& each) { return is_long(each); }));
      // Where the thread usually sleeps, only a timed sleep can be too long: one for an event lasts until there is
      // work.
      const bool is_usual = !piece.waits_for_lock && (sleeps.size() > 3 * long_ones || 2 * total > ticks_);
      if (is_usual && piece.waits_for_event) continue;
      const double least = is_usual ? 3 * length_of(sleeps[sleeps.size() * 3 / 4]) + 1 : 0;
      std::ranges::copy_if(sleeps, std::back_inserter(candidates_),
                           [&](const Stretch& each) { return is_long(each) && length_of(each) >= least; });
    }
  }

  /// A sample in a callee interrupts such a stretch, but not the function's stall.
  bool is_own_work_in(const Stretch& inner, const Stretch& function) const {
    const Moment& moment = moments_[inner.first];
    return moment.running && moment.piece == inner.piece && pieces_[inner.piece].parent == function.piece;
  }

  /// Of those that overlap, the innermost is kept, unless a caller's is much longer.
  std::vector<Stretch> without_overlaps() {
    constexpr double kMuchLonger = 1.5;
    // Before a thread's first sample it may not have begun to cycle.
    std::erase_if(candidates_, [this](const Stretch& each) { return each.first == 0 && moments_[0].time < 2 * slot_; });
    std::ranges::stable_sort(candidates_, {}, [this](const Stretch& each) {
      return std::pair(-int64_t{pieces_[each.piece].depth}, length_of(each));
    });
    std::map<size_t, Stretch> by_end;
    for (const Stretch& candidate : candidates_) {
      const auto first = by_end.upper_bound(candidate.first);
      auto last = first;
      double longest = 0;
      for (; last != by_end.end() && last->second.first < candidate.end; ++last)
        longest = std::max(longest, length_of(last->second));
      const bool completes = first != last && std::next(first) == last && is_own_work_in(first->second, candidate);
      if (!completes && length_of(candidate) <= kMuchLonger * longest) continue;
      by_end.erase(first, last);
      by_end[candidate.end] = candidate;
    }
    std::vector<Stretch> stalls;
    stalls.reserve(by_end.size());
    for (const auto& [end, stall] : by_end) stalls.push_back(stall);
    return stalls;
  }

  /// A thread that goes from one long step to the next has no stalls: that is its cycle.
  bool normally_cycles(const std::vector<Stretch>& stalls) const {
    double stalled = 0;
    for (const Stretch& stall : stalls) stalled += length_of(stall);
    size_t changes = 0;
    for (size_t i = 1; i < moments_.size(); ++i) {
      const Moment& moment = moments_[i];
      changes +=
          moment.piece != moments_[i - 1].piece || !moment.follows_on || (!moment.running && !moment.slept_through) ? 1
                                                                                                                    : 0;
    }
    return changes >= 4 * stalls.size() + 4
               ? stalled < 0.6 * ticks_
               : stalled < 0.25 * ticks_ && stalled * static_cast<double>(slot_) < sampled_time_ / 2;
  }

  std::span<const Moment> moments_;
  std::span<const CodePiece> pieces_;
  Nanos slot_;
  double ticks_;
  std::vector<double> ticks_until_{0};  ///< By moment, from the first.
  double sampled_time_ = 0;
  /// Where the thread spends most of its time, if that is a sleep.
  std::optional<Id> usual_sleep_;
  std::vector<Stretch> candidates_;
};

}  // namespace

std::vector<Stretch> search_stalls(std::span<const Moment> moments, std::span<const CodePiece> pieces, double ticks,
                                   Nanos slot) {
  return moments.empty() ? std::vector<Stretch>() : StallSearch(moments, pieces, ticks, slot).run();
}

}  // namespace pmp
