#include "capture/policy.h"

namespace pmp {
namespace {

using Activity = ThreadState::Activity;

ThreadAction for_runnable(const ThreadState& thread, bool wall, Reaction reaction) {
  // One that wakes only for moments would be back in its unsafe sleep by the time that the stop arrives.
  if (reaction == Reaction::round_trip && thread.has_slept_unsafely && !thread.busy)
    return wall ? ThreadAction::postpone : ThreadAction::skip;
  return ThreadAction::stop_running;
}

/// A busy thread may be running again when the stop arrives. Without this, the start of each burst would be missed.
ThreadAction for_sleeper_in_cpu_mode(const ThreadState& thread, Reaction reaction) {
  const bool harmless = reaction == Reaction::immediate
                            ? thread.activity == Activity::safe_sleep || thread.activity == Activity::unsafe_sleep
                            : thread.activity == Activity::safe_sleep && !thread.has_slept_unsafely;
  return thread.busy && harmless ? ThreadAction::stop_running : ThreadAction::skip;
}

ThreadAction for_sleeper_in_wall_mode(const ThreadState& thread, bool once, Reaction reaction) {
  if (thread.stack_is_unchanged) return ThreadAction::reuse;
  // The kernel shows no sleep for a thread that has just woken.
  if (!thread.sleep_is_known && reaction == Reaction::immediate) return ThreadAction::stop_running;
  // A stub's resume would end a job stop.
  const bool may_stop = thread.activity == Activity::safe_sleep ||
                        (thread.activity == Activity::job_stopped && reaction == Reaction::immediate);
  if (may_stop && (once || thread.needs_all_registers || !thread.sleep_is_known)) return ThreadAction::stop_asleep;
  return thread.sleep_is_known ? ThreadAction::read_asleep : ThreadAction::lose;
}

ThreadAction by_activity(const ThreadState& thread, const CaptureOptions& options, Reaction reaction) {
  if (thread.activity == Activity::runnable) return for_runnable(thread, options.wall, reaction);
  return options.wall ? for_sleeper_in_wall_mode(thread, options.once, reaction)
                      : for_sleeper_in_cpu_mode(thread, reaction);
}

}  // namespace

ThreadAction choose_action(const ThreadState& thread, const CaptureOptions& options, Reaction reaction) {
  const ThreadAction action = by_activity(thread, options, reaction);
  if (action != ThreadAction::stop_running || !thread.may_be_in_unsafe_call || options.accept_risk) return action;
  return thread.activity == Activity::runnable || options.wall ? ThreadAction::infer : ThreadAction::skip;
}

bool needs_all_registers(const Arch& arch, const StackHint& hint) {
  // The kernel does not show the link register of a sleeping thread.
  return !arch.call_pushes_return_address() || hint.needs_registers;
}

Nanos take_weight(ThreadWatch& watch, const CaptureOptions& options, Nanos span, Presence presence) {
  if (options.wall) return span;
  const double on_cpu = presence == Presence::on_cpu ? 1 : watch.served();
  return watch.cpu_weight(static_cast<Nanos>(static_cast<double>(span) * on_cpu));
}

}  // namespace pmp
