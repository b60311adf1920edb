#include "capture/target.h"

#include <fmt/format.h>

namespace pmp {

std::string frequency_file(int cpu) {
  return fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_cur_freq", cpu);
}

void note_frequency(CaptureQueue& queue, std::string_view content) {
  const auto kilohertz = parse_integer<int64_t>(trim(content));
  if (kilohertz > 0)
    queue.note([&](Facts& facts) { facts.widen(fact::kLowestKilohertz, fact::kHighestKilohertz, *kilohertz); });
}

void note_real_time(CaptureQueue& queue, const TaskStat& before, const TaskStat& after) {
  if (after.real_time_priority > before.real_time_priority)
    queue.include(fact::kRealTime, fmt::format("{} (priority {})", after.name, after.real_time_priority));
}

void note_harm(CaptureQueue& queue, const Harm& harm) {
  queue.note([&](Facts& facts) {
    facts.add(fact::kHarmed, harm);
    const auto count = static_cast<int64_t>(harm.count);
    if (harm.effect == Harm::Effect::eintr) facts.add(fact::kInterrupted, count);
    if (harm.effect == Harm::Effect::short_count) facts.add(fact::kShortWrites, count);
    if (harm.effect == Harm::Effect::eintr_at_ends) facts.add(fact::kInterruptedAtEnds, count);
  });
}

void mark_as_inferred(Snapshot& snapshot, std::string_view call, CaptureQueue& queue) {
  queue.count(fact::kInferredTime, snapshot.weight);
  snapshot.inferred = call.empty() ? "[own code, not stopped]" : fmt::format("{} [inferred]", call);
  snapshot.call = call;
  if (!call.empty())
    queue.include(fact::kLeftAlone, {Remark::call_would_be_harmed, {snapshot.thread_name, std::string(call)}});
}

void note_poll(CaptureQueue& queue, ThreadWatch& watch, Nanos used, bool chosen) {
  const Delays delays = watch.take_delays();
  if (chosen) {
    queue.add_cpu_time(used);
    return queue.add_delays(delays);
  }
  watch.take_usage();
  watch.keep_own_ledger();
}

void note_usage(CaptureQueue& queue, ThreadWatch& watch) {
  if (ThreadUsage used = watch.take_usage(); !used.usage.empty()) queue.put(std::move(used));
}

void note_lateness(CaptureQueue& queue, const ThreadWatch& watch, Nanos lateness, const Tick& tick, Nanos weight) {
  if (lateness > 0)
    queue.count(fact::kLateTime, static_cast<Nanos>(watch.share_skipped(lateness, tick) * static_cast<double>(weight)));
}

void ProcessUsage::update(CaptureQueue& queue, Nanos user, Nanos system, Nanos read_at) {
  const Nanos elapsed = read_at - std::exchange(read_at_, read_at);
  const auto before = std::exchange(last_, Usage{user + system, user, system});
  if (!before) return;
  queue.count(fact::kUserTime, user - before->user);
  queue.count(fact::kSystemTime, system - before->system);
  queue.add_process_time({user + system - before->cpu, elapsed, user - before->user,
                          static_cast<Nanos>(usual_user_share_ * static_cast<double>(elapsed))});
}

void ProcessUsage::note_past(Nanos user, Nanos age) {
  constexpr Nanos kLeastAge = 500 * kMillisecond;
  constexpr double kMostCpus = 4096;
  if (age > kLeastAge) usual_user_share_ = std::clamp(ratio(user, age), 0.0, kMostCpus);
}

void note_thread_end(CaptureQueue& queue, ThreadWatch& watch) {
  constexpr uint64_t kFewPolls = 10;
  note_usage(queue, watch);
  if (watch.polls() < kFewPolls && !watch.is_main()) queue.count(fact::kShortLived);
  queue.hints().forget(watch.tid());
}

}  // namespace pmp
