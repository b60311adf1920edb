#include "capture/cost_meter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "capture/tick_clock.h"

namespace pmp {

void Delays::add(const Delays& more, double kept) {
  for (const auto part : {&Delays::waited, &Delays::steady_time, &Delays::steady_waited, &Delays::steady_stopped,
                          &Delays::steady_usually_waited, &Delays::busy_cpu, &Delays::lost_by_sleepers}) {
    this->*part = this->*part * kept + more.*part;
  }
  cpus |= more.cpus;
}

ProcessTime& ProcessTime::operator+=(const ProcessTime& more) {
  for (const auto part : {&ProcessTime::used, &ProcessTime::elapsed, &ProcessTime::user, &ProcessTime::usual_user})
    this->*part = std::clamp<Nanos>(this->*part + more.*part, 0, kNever);
  return *this;
}

void CostMeter::Sums::add(const Sums& more, double kept) {
  for (const auto part :
       {&Sums::ticks, &Sums::time, &Sums::held, &Sums::doubtful, &Sums::ticks_with_holds, &Sums::ticks_asleep,
        &Sums::program_cpu, &Sums::process_cpu, &Sums::process_time, &Sums::process_user, &Sums::process_usual_user,
        &Sums::profiler_cpu, &Sums::tracing_cpu, &Sums::relay_waited}) {
    this->*part = this->*part * kept + more.*part;
  }
  delays.add(more.delays, kept);
}

int CostMeter::Sums::cpus() const { return std::max(std::popcount(delays.cpus), 1); }

double CostMeter::Sums::in_all(double steady_part) const {
  return steady_part * std::max(time / delays.steady_time, 1.0);
}

double CostMeter::Sums::time_for(double lost_cpu) const {
  return lost_cpu / std::max(ratio(used_by_program() + lost_cpu, time), 1.0);
}

/// The part of the holds in which a thread waited for the link. A reply that an ssh server could pass on only after the
/// resume looks like that too.
double CostMeter::Sums::round_trips() const {
  return doubtful == 0 ? 0 : std::max(held - doubtful - relay_waited, 0.0);
}

double CostMeter::Sums::really_held() const {
  if (doubtful == 0 || profiler_cpu == 0) return held;
  // Apart from round trips, a thread is held for about as long as gdbserver works on its stop.
  if (has_steady_thread()) {
    // In a few polls a sleeper can pass for steady. Then only this bound keeps its sleep from counting as a hold.
    const double most = held + 2 * (profiler_cpu - tracing_cpu) + tracing_cpu;
    return std::clamp(delays.steady_stopped / delays.steady_time * time, profiler_cpu / 16, most);
  }
  const bool too_long = held - round_trips() > 1.25 * profiler_cpu;
  const bool too_short = held == doubtful && doubtful < profiler_cpu / 3;
  return too_long || too_short ? round_trips() + profiler_cpu : held;
}

double CostMeter::Sums::held_awake() const {
  return has_steady_thread() ? really_held() : really_held() * (1 - ratio(ticks_asleep, ticks_with_holds));
}

double CostMeter::Sums::lost(double most_waits) const {
  // Where steady threads have to take turns, no CPU is ever idle, and their counters lag by a whole turn.
  const bool take_turns = delays.steady_time > (cpus() + 0.5) * time;
  if (has_steady_thread() && !take_turns) return cpus() > 1 ? lost_on_several(most_waits) : lost_on_one_cpu();
  // Outside of stops, the profiler can only have taken time in which a thread waited for a CPU.
  const double awake = std::min(ratio(used_by_program() + profiler_cpu, time), 1.0);
  return std::max(held_awake(), time_for(std::min(held_awake() + delays.waited, profiler_cpu * awake)));
}

/// The waits of threads that sleep between their jobs do not count here, as a steady thread has the CPU meanwhile.
double CostMeter::Sums::lost_on_one_cpu() const {
  const double stopped = really_held();
  const double most_taken = stopped + in_all(delays.steady_waited);
  // The program's other threads can do their share of the work during a stop.
  const double steady_share = std::clamp(ratio(time - most_taken, used_by_program()), 0.0, 1.0);
  const double least = std::max(stopped * steady_share, std::min(profiler_cpu, most_taken));
  // The profiler is idle during a round trip, so the two costs add up, unless other threads use the CPU meanwhile.
  const double most = std::max(stopped, std::min(profiler_cpu + std::min(round_trips(), stopped), most_taken));
  return std::clamp(time - used_by_program(), least, most);
}

double CostMeter::Sums::most_waits_caused() const {
  // Linux packs threads onto one CPU while the profiler has another, and they stay there for a while after it has left.
  constexpr double kMostWaitsCaused = 1.5;
  // Workers also move to the CPU of a thread that is held. They can keep it waiting only for as long as they run.
  constexpr double kMostWaitsPerHold = 3;
  if (!has_steady_thread()) return 0;
  const double steady_ran = in_all(delays.steady_time - delays.steady_waited - delays.steady_stopped);
  const double of_workers = std::max(used_by_program() - steady_ran, 0.0);
  const double of_moved_workers =
      has_moved_all_workers ? of_workers : std::min(kMostWaitsPerHold * really_held(), of_workers);
  return kMostWaitsCaused * profiler_cpu + of_moved_workers;
}

double CostMeter::Sums::lost_on_several(double most_waits) const {
  const double stopped = really_held();
  const double all_stopped =
      std::min(in_all(delays.steady_stopped), stopped * std::max(delays.steady_time / time, 1.0));
  const double more_waits = std::clamp(
      in_all(delays.steady_waited - delays.steady_usually_waited) + delays.lost_by_sleepers, 0.0, most_waits);
  const double unused = std::max(cpus() * time - used_by_program(), 0.0);
  // However long the threads used to wait, the program loses what the profiler can't have found on an idle CPU.
  const double taken = std::min({2 * profiler_cpu - unused, profiler_cpu, all_stopped + in_all(delays.steady_waited)});
  // Holds take their share of the busy threads' work, but next to none of the work of those that mostly sleep.
  const double busy_share =
      std::min(std::max({delays.steady_time, delays.busy_cpu, time}) / std::max(used_by_program(), time), 1.0);
  return std::max(stopped * busy_share, time_for(std::max(std::min(all_stopped + more_waits, unused), taken)));
}

/// A thread that starts or ends waits for gdbserver's work on it, and also for gdbserver and itself to get a CPU. No
/// counter has those waits, but in a program that used to be busy, they show in how much less it gets done.
double CostMeter::Sums::lost_to_tracing() const {
  // Beyond these, a change of pace is more likely to be the program's own.
  constexpr double kLeastShare = 0.05;
  constexpr double kMostPerStubCpu = 5;
  if (tracing_cpu < kLeastShare * time || process_usual_user <= process_time / 2) return tracing_cpu;
  return std::clamp(time * (1 - process_user / process_usual_user), tracing_cpu, kMostPerStubCpu * tracing_cpu);
}

Nanos CostMeter::add(const Burden& burden, Nanos elapsed) {
  constexpr double kMemory = 48;  // In ticks.
  const auto real = [](Nanos time) { return static_cast<double>(time); };
  const ProfilerTime profiler = burden.profiler.value_or(ProfilerTime());
  total_.delays.cpus |= burden.delays.cpus;
  total_.has_moved_all_workers |= burden.has_stopped_all;
  // In a crowd another thread is held at each tick, and the loss is spread over all of them.
  const Nanos held =
      std::min(burden.on_worst_thread, burden.is_crowded ? burden.on_single_threads / total_.cpus() : kNever);
  const Sums tick{.ticks = 1,
                  .time = real(elapsed),
                  .held = real(held),
                  .doubtful = real(burden.doubtful),
                  .ticks_with_holds = burden.on_worst_thread > 0 ? 1.0 : 0.0,
                  .ticks_asleep = ratio(burden.asleep, burden.on_worst_thread),
                  .program_cpu = real(burden.program_cpu),
                  .process_cpu = real(burden.process.used),
                  .process_time = real(burden.process.elapsed),
                  .process_user = real(burden.process.user),
                  .process_usual_user = real(burden.process.usual_user),
                  .profiler_cpu = real(profiler.used),
                  .tracing_cpu = profiler.work == ProfilerTime::Work::tracing ? real(profiler.used) : 0.0,
                  .relay_waited = real(profiler.relay_waited),
                  .delays = burden.delays};
  total_.add(tick);
  since_reading_.add(tick);
  if (burden.profiler) {
    if (profiler.work == ProfilerTime::Work::ticks)
      recent_.add(since_reading_, std::exp(-since_reading_.ticks / memory_after(total_.ticks, kMemory)));
    since_reading_ = {};
  }
  if (!gives_averages()) return held - burden.doubtful;
  return std::llround(std::max(recent_.lost(), recent_.really_held()) / recent_.ticks);
}

void CostMeter::publish(Facts& facts) const {
  const auto whole = [](double time) { return std::llround(std::clamp(time, 0.0, static_cast<double>(kNever))); };
  const double lost = total_.lost();
  const double certain =
      std::min({total_.doubtful == 0 ? total_.held : total_.round_trips(), total_.held_awake(), lost});
  const double tracing = total_.lost_to_tracing();
  const double reported = std::max({lost, total_.tracing_cpu + certain, tracing});
  facts.set(fact::kLostTime, whole(reported));
  const double with_all_waits = total_.lost(std::numeric_limits<double>::infinity());
  if (with_all_waits > reported) facts.set(fact::kUnexplainedLoss, whole(with_all_waits - reported));
  if (total_.ticks_asleep > 0) facts.set(fact::kHeldAsleep, whole(total_.really_held() - total_.held_awake()));
  if (total_.delays.waited > 0) facts.set(fact::kWaitTime, whole(total_.delays.waited));
  if (tracing > 0) facts.set(fact::kTracingTime, whole(tracing));
  if (total_.doubtful == 0) return;
  facts.set(fact::kHeldByReplies, whole(total_.held));
  facts.set(fact::kHeldByCounters, whole(total_.really_held()));
}

}  // namespace pmp
