// The part of LocalProcess that keeps stops from changing system calls, and learns from those that they did change.

#include <fmt/format.h>

#include "capture/local/local_process.h"
#include "linux/seccomp.h"
#include "ptrace/access.h"

namespace pmp {
namespace {

std::string count_of_writes(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  return std::string(proc_field(ProcFile(thread.pid, thread.watch.tid(), "io").read(buffer), "syscw"));
}

/// The kernel stack does not tell a call from its variants, such as write and writev.
bool is_same_call(std::string_view one, std::string_view other) {
  return one.starts_with(other) || other.starts_with(one);
}

}  // namespace

void LocalProcess::watch_transfers(const Tick& tick, LocalThread& thread) {
  constexpr uint64_t kLargeTransfer = 32 << 10;
  if (!thread.guard.observe(tick.time, thread.watch.stat()) || thread.guard.is_suspect(tick.time) ||
      !sees_kernel_stacks())
    return;
  ProcFile::Buffer buffer;
  if (thread.watch.steady() && !many_runnable_) thread.io.keep_open();
  const std::string_view counts = thread.io.read(buffer);
  const auto since_last = [&](std::string_view field, uint64_t& last) {
    const uint64_t total = parse_integer(proc_field(counts, field)).value_or(0);
    return total - std::exchange(last, total);
  };
  const uint64_t bytes = since_last("wchar", thread.bytes_written);
  if (bytes > kLargeTransfer * since_last("syscw", thread.writes_made)) thread.guard.suspect();
}

bool LocalProcess::sample_if_still_writing(LocalThread& thread, const Tick& tick, Nanos span) {
  if (thread.writes_done.empty() || !thread.watch.stat().runnable()) return false;
  if (!thread.site || count_of_writes(thread) != thread.writes_done) {
    thread.writes_done.clear();
    return false;
  }
  const Registers& registers = thread.site->registers;
  read_without_stop(thread, {.sp = registers.value[arch()->sp], .pc = registers.pc},
                    thread.watch.snapshot(tick, take_weight(thread.watch, options_, span), true));
  return true;
}

ThreadState::Activity LocalProcess::activity_in(LocalThread& thread, const std::optional<Sleep>& sleep) {
  using Activity = ThreadState::Activity;
  const TaskStat& stat = thread.watch.stat();
  if (!sleep) return stat.job_stopped() ? Activity::job_stopped : Activity::unsafe_sleep;
  const Bytes channel = hides_its_call(*arch(), *sleep) ? thread_file(thread.watch.tid(), "wchan") : "";
  const Syscall call = syscall_of(*arch(), *sleep, channel);
  thread.watch.note_sleep(sleep, call.name);
  if (call.effect != StopEffect::restart && call.effect != StopEffect::restart_syscall)
    thread.unsafe_sleeps.add(*sleep);
  if (call.writes()) {
    thread.guard.suspect();
    const bool known =
        thread.site && thread.site->registers.pc == sleep->pc && thread.site->registers.value[arch()->sp] == sleep->sp;
    if (!known) thread.site = {call.name, registers_of(*arch(), *sleep)};
    // The kernel counts only write() and writev(), so only for them does an unchanged count mean the same call.
    const bool counted = call.form == Syscall::Form::write || call.form == Syscall::Form::writev;
    thread.writes_done = counted ? count_of_writes(thread) : "";
  }
  if (stat.job_stopped()) return Activity::job_stopped;
  if (call.writes()) return Activity::blocked_write;
  // In cpu mode no sleeper is stopped, so it is not worth system calls to find out more.
  return options_.wall && stat.state == 'S' && is_safe_to_stop(thread, *sleep, call, channel) ? Activity::safe_sleep
                                                                                              : Activity::unsafe_sleep;
}

bool LocalProcess::is_safe_to_stop(const LocalThread& thread, const Sleep& sleep, const Syscall& call,
                                   std::string_view channel) {
  const int tid = thread.watch.tid();
  const std::string file = call.reads() ? read_link(fmt::format("/proc/{}/fd/{}", tid, sleep.arguments[0])) : "";
  if (!sleep_survives_stop(*arch(), sleep, file, channel)) return false;
  // In a sandbox the call is issued anew after the stop, which must not make it end later.
  if (options_.accept_risk || !would_call_restart_syscall(*arch(), sleep, channel) ||
      call.keeps_its_deadline(sleep.arguments))
    return true;
  const bool wants_stop = needs_all_registers(*arch(), queue_.hints().of(tid));
  if (!wants_stop && !options_.once) return false;
  if (!may_forbid_restart(tid)) return true;
  if (wants_stop)
    queue_.include(fact::kLeftAlone, {Remark::sandbox_may_kill, {thread.watch.stat().name, std::string(call.name)}});
  return false;
}

void LocalProcess::infer_sample(LocalThread& thread, const Tick& tick, Nanos span, std::string_view call,
                                Presence presence) {
  Snapshot snapshot = thread.watch.snapshot(tick, take_weight(thread.watch, options_, span, presence), true);
  thread.watch.forget_sleep();
  const bool has_site = !call.empty() && thread.site && is_same_call(thread.site->call, call);
  mark_as_inferred(snapshot, has_site ? thread.site->call : call, queue_);
  if (has_site) {
    const Address sp = thread.site->registers.value[arch()->sp];
    snapshot.arch = arch();
    snapshot.map = memory_.map();
    snapshot.registers = thread.site->registers;
    snapshot.memory = thread.site->memory.empty() ? copy_memory(thread.watch.tid(), plan_for(thread).ranges(sp))
                                                  : thread.site->memory;
  }
  queue_.put(std::move(snapshot));
}

void LocalProcess::learn_from_stop(const StopRequest& request, const StopResult& result) {
  using Kind = CallOutcome::Kind;
  LocalThread& thread = *request.thread;
  const auto& [kind, call, count] = result.call;
  const auto harmed = [&, name = call.name](Harm::Effect effect) {
    note_harm(queue_, {thread.watch.stat().name, std::string(name), effect});
  };
  const Nanos time = request.tick.time;
  switch (kind) {
    case Kind::no_call:
    case Kind::unaffected:
      if (result.outcome == StopResult::Outcome::sampled) thread.guard.note_harmless_stop();
      // It may have been stopped just after a transfer, which shows the callers at no cost.
      if (!call.writes() || !request.may_be_in_transfer || (thread.site && !is_same_call(thread.site->call, call.name)))
        return;
      break;
    case Kind::restarted: return queue_.count(fact::kRestarted);
    case Kind::lost_privilege: return harmed(Harm::Effect::lost_privilege);
    case Kind::repeated:
      queue_.count(fact::kRestarted);
      thread.guard.note_repeat(time, request.tick.span, call.name, count);
      break;
    case Kind::interrupted:
      harmed(Harm::Effect::eintr);
      thread.guard.note_eintr(time, call.name.empty() ? "system call" : call.name);
      break;
    case Kind::cut_short:
      harmed(Harm::Effect::short_count);
      thread.guard.note_short_count(time, call.name);
      break;
  }
  thread.site = {call.name, result.registers, result.memory};
  thread.writes_done.clear();
}

}  // namespace pmp
