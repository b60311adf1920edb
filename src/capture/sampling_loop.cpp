#include "capture/sampling_loop.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "capture/tick_clock.h"

namespace pmp {
namespace {

bool is_run_over(const Target& target, const CaptureQueue& queue, const Control& control) {
  return control.quits > 0 || control.enough || target.ended() || queue.full();
}

void settle(Target& target, CaptureQueue& queue) {
  try {
    target.settle();
  } catch (const Error& error) {
    queue.set(fact::kFailure, error.what());
  }
}

/// Serves a target that picks its own ticks, and passes the user's wishes on.
void follow(Target& target, CaptureQueue& queue, Nanos duration, Control& control) {
  // A link that never comes back must not keep a timed run from ending.
  for (Nanos without_link = 0; !is_run_over(target, queue, control) && without_link <= duration;) {
    const bool suspend = control.suspend.exchange(false);
    target.pause_own_ticks(control.paused || suspend);
    suspend ? suspend_self() : target.wait_until(kNever);
    if (const Nanos gap = target.take_gap(); gap > 0) {
      queue.count(fact::kGapTime, gap);
      without_link += gap;
    }
  }
  settle(target, queue);
}

class Loop {
 public:
  Loop(Target& target, CaptureQueue& queue, const SamplingOptions& options, Control& control,
       const std::function<Nanos()>& clock)
      : target_(target),
        queue_(queue),
        options_(options),
        control_(control),
        now_(clock),
        tick_clock_(options.rate, options.max_overhead, options.seed) {}

  void run() {
    const Nanos awake_at = now_() + options_.delay;
    while (now_() < awake_at && !is_over()) {
      if (control_.suspend.exchange(false)) suspend_self();
      target_.wait_until(awake_at);
    }
    target_.restart_clock();
    queue_.add_cpu_time(-queue_.cpu_time());
    queue_.take_burden();
    origin_ = now_();
    try {
      while (step()) {
      }
    } catch (const Error& error) {
      queue_.set(fact::kFailure, error.what());
    }
    const Nanos duration = std::min(time(), options_.duration);
    publish(duration);
    // On a slow link, much of what the last ticks have cost is known only afterwards.
    settle(target_, queue_);
    costs_.add(queue_.take_burden(), std::max<Nanos>(duration - ticked_at_, 0));
    queue_.note([&](Facts& facts) { costs_.publish(facts); });
  }

 private:
  Nanos time() const { return now_() - origin_; }
  bool is_over() const { return is_run_over(target_, queue_, control_); }

  bool step() {
    tick_clock_.limit_by_link(control_.shortest_slot);
    const Tick tick = tick_clock_.next(time());
    const Nanos due = std::min(tick.time, options_.duration);
    do {
      target_.wait_until(origin_ + due);
      if (const Nanos gap = target_.take_gap(); gap > 0) {
        skip(gap, fact::kGapTime);
        without_link_ += gap;
      }
      if (control_.paused || control_.suspend) stay_paused();
      // A link that never comes back must not keep a timed run from ending.
      if (is_over() || without_link_ > options_.duration) return false;
    } while (time() < due);
    if (tick.time >= options_.duration) return false;

    const Nanos start = now_();
    const Nanos next = tick_clock_.foreseen();
    // The last tick may be late, and must not make the run longer.
    const Nanos time_in_run = std::min(start - origin_, options_.duration - 1);
    target_.sample({tick.index, time_in_run, tick.span, next < options_.duration ? origin_ + next : kNever});
    const Burden burden = queue_.take_burden();
    const Nanos cost = costs_.add(burden, start - origin_ - std::exchange(ticked_at_, start - origin_));
    if (burden.longest > 0 || ticks_ > 0) tick_clock_.report_cost(cost, now_() - start, costs_.gives_averages());
    ++ticks_;
    budget_ticks_ += tick_clock_.limit() == TickClock::Limit::budget ? 1 : 0;
    link_ticks_ += tick_clock_.limit() == TickClock::Limit::link ? 1 : 0;
    if (start > next_publication_) publish(time());
    if (burden.longest > options_.max_hold) {
      fail(
          "gave up after a stop held the target for {}, more than --max-hold {}; raise the limit, or shorten stops "
          "with a faster link or a higher priority (chrt)",
          format_duration(burden.longest), format_duration(options_.max_hold));
    }
    return true;
  }

  void skip(Nanos length, NumberFact reason) {
    origin_ += length;
    queue_.count(reason, length);
  }

  void stay_paused() {
    const Nanos start = now_();
    publish(time());
    target_.settle();
    while (!is_over() && (control_.paused || control_.suspend)) {
      if (control_.suspend.exchange(false)) {
        suspend_self();
      } else {
        target_.wait_until(kNever);
      }
    }
    target_.take_gap();
    target_.restart_clock();
    skip(now_() - start, fact::kPausedTime);
  }

  void publish(Nanos duration) {
    next_publication_ = now_() + 50 * kMillisecond;
    queue_.note([&](Facts& facts) {
      facts.set(fact::kDuration, duration);
      facts.set(fact::kTicks, ticks_);
      facts.set(fact::kCpuTime, queue_.cpu_time());
      costs_.publish(facts);
      if (budget_ticks_ > 0) facts.set(fact::kBudgetTicks, budget_ticks_);
      if (link_ticks_ > 0) facts.set(fact::kLinkTicks, link_ticks_);
    });
  }

  Target& target_;
  CaptureQueue& queue_;
  const SamplingOptions& options_;
  Control& control_;
  const std::function<Nanos()>& now_;
  TickClock tick_clock_;
  CostMeter costs_;
  Nanos ticked_at_ = 0;
  Nanos origin_ = 0;  ///< When the run would have begun, had it had no pauses.
  Nanos without_link_ = 0;
  Nanos next_publication_ = 0;
  int64_t ticks_ = 0;
  int64_t budget_ticks_ = 0;
  int64_t link_ticks_ = 0;
};

}  // namespace

void sample_until_done(Target& target, CaptureQueue& queue, const SamplingOptions& options, Control& control,
                       const std::function<Nanos()>& clock) {
  target.picks_own_ticks() ? follow(target, queue, options.duration, control)
                           : Loop(target, queue, options, control, clock).run();
}

void sample_once(Target& target, CaptureQueue& queue) {
  if (target.picks_own_ticks()) return settle(target, queue);
  // A thread that changes state just as pmp reads it is lost for that tick.
  constexpr uint64_t kMostTries = 4;
  for (uint64_t tick = 0; tick < kMostTries && !target.ended(); ++tick) {
    queue.note([](Facts& facts) { facts.erase(fact::kLost); });
    target.sample({tick, 0, kMillisecond});
    settle(target, queue);
    if (!queue.facts().has(fact::kLost)) return;
  }
}

}  // namespace pmp
