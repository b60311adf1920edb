#include "capture/local/crowd.h"

#include <thread>
#include <utility>

namespace pmp {

void Crowd::start_tick(const CpuDraw& draw) {
  constexpr size_t kMostPolledPerCpu = 128;
  cpus_.clear();
  searched_cpus_.clear();
  for (const auto& [cpu, threads] : std::exchange(runnable_, {})) {
    if (threads <= kMostPolledPerCpu) continue;
    cpus_.insert(cpu);
    if (draw.lots.contains(cpu)) searched_cpus_.insert(cpu);
  }
}

bool Crowd::includes(const LocalThread& thread) const {
  return thread.watch.stat().runnable() && !thread.stop_pending && searched_cpus_.contains(thread.watch.stat().cpu);
}

bool Crowd::is_due(const LocalThread& thread, const Tick& tick) {
  constexpr uint64_t kTurns = 32;
  return (tick.index + static_cast<uint64_t>(thread.watch.tid())) % kTurns == 0;
}

Crowd::Found Crowd::search(const std::vector<const Thread*>& threads) {
  const auto lend_cpu = [] { std::this_thread::sleep_for(std::chrono::microseconds(40)); };
  Found found;
  // After our tick, the scheduler often picks another thread than the one that we interrupted. It then keeps to that.
  if (!threads.empty()) lend_cpu();
  for (const Thread* each : threads) {
    const Thread& thread = *each;
    const auto sched = thread->read_sched();
    if (sched == thread->watch.sched()) continue;
    lend_cpu();
    if (thread->read_sched() != sched) {
      found.on_cpu = thread;
      break;
    }
    found.have_run.push_back(thread);
  }
  return found;
}

}  // namespace pmp
