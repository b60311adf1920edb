#include "capture/cost_meter.h"

#include <algorithm>
#include <cmath>

namespace pmp {

Delays& Delays::operator+=(const Delays& more) {
  for (const auto part : {&Delays::waited, &Delays::steady_time, &Delays::steady_waited, &Delays::steady_stopped})
    this->*part = std::clamp(this->*part + more.*part, -kNever, kNever);
  return *this;
}

void CostMeter::Sums::add(const Sums& more, double kept) {
  for (const auto part :
       {&Sums::ticks, &Sums::time, &Sums::held, &Sums::doubtful, &Sums::program_cpu, &Sums::profiler_cpu, &Sums::waited,
        &Sums::steady_time, &Sums::steady_waited, &Sums::steady_stopped}) {
    this->*part = this->*part * kept + more.*part;
  }
}

double CostMeter::Sums::really_held() const {
  if (doubtful == 0 || profiler_cpu == 0) return held;
  // Apart from round trips, a thread is held for about as long as gdbserver works on its stop.
  const double certain = held - doubtful;
  if (has_steady_thread())
    return std::clamp(steady_stopped / steady_time * time, profiler_cpu / 16, held + 2 * profiler_cpu);
  const bool too_long = doubtful > 2 * profiler_cpu;
  const bool too_short = certain == 0 && doubtful < profiler_cpu / 3;
  return too_long || too_short ? certain + profiler_cpu : held;
}

double CostMeter::Sums::lost() const {
  const double stopped = really_held();
  // Outside of stops, the profiler can only have taken time in which a thread waited for a CPU. And a thread that
  // sleeps between its jobs makes up for a wait, so it counts only if no other does.
  const double crowded = std::min(stopped + (has_steady_thread() ? steady_waited : waited), profiler_cpu);
  return std::max(stopped, crowded / std::max(ratio(program_cpu + crowded, time), 1.0));
}

Nanos CostMeter::add(const Burden& burden, Nanos elapsed) {
  constexpr double kMemory = 48;  // In ticks.
  const auto real = [](Nanos time) { return static_cast<double>(time); };
  const Delays& delays = burden.delays;
  const Sums tick{1,
                  real(elapsed),
                  real(burden.on_worst_thread),
                  real(burden.doubtful),
                  real(burden.program_cpu),
                  real(burden.profiler.value_or(ProfilerTime()).used),
                  real(delays.waited),
                  real(delays.steady_time),
                  real(delays.steady_waited),
                  real(delays.steady_stopped)};
  total_.add(tick);
  since_reading_.add(tick);
  if (burden.profiler) {
    if (burden.profiler->work == ProfilerTime::Work::ticks)
      recent_.add(since_reading_, std::exp(-since_reading_.ticks / kMemory));
    if (burden.profiler->work == ProfilerTime::Work::tracing) tracing_ += tick.profiler_cpu;
    since_reading_ = {};
  }
  return recent_.ticks > 0 ? std::llround(recent_.lost() / recent_.ticks) : burden.on_worst_thread - burden.doubtful;
}

void CostMeter::publish(Facts& facts) const {
  const auto whole = [](double time) { return std::llround(std::clamp(time, 0.0, static_cast<double>(kNever))); };
  facts.set(fact::kLostTime, whole(std::max(total_.lost(), tracing_ + total_.held - total_.doubtful)));
  if (total_.waited > 0) facts.set(fact::kWaitTime, whole(total_.waited));
  if (tracing_ > 0) facts.set(fact::kTracingTime, whole(tracing_));
  if (total_.doubtful == 0) return;
  facts.set(fact::kHeldByReplies, whole(total_.held));
  facts.set(fact::kHeldByCounters, whole(total_.really_held()));
}

}  // namespace pmp
