#include "capture/local/stop_job.h"

#include <algorithm>
#include <numeric>

#include "capture/local/preemptor.h"
#include "capture/local/scheduling.h"
#include "capture/local/stack_copy.h"
#include "capture/local/stop_moment.h"
#include "ptrace/exec_privilege.h"
#include "ptrace/memory.h"
#include "ptrace/register_block.h"
#include "ptrace/tracee.h"

namespace pmp {
namespace {

using Outcome = StopResult::Outcome;

/// A stop that takes longer than this was waiting for something else than us.
constexpr Nanos kPrompt = 150 * kMicrosecond;

bool is_running(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  const std::string_view state = thread.syscall.read(buffer);
  if (!state.empty()) return says_running(state);
  const auto stat = TaskStat::parse(thread.stat.read(buffer));
  return stat && stat->runnable();
}

/// Only root may see a kernel stack, and only of a thread that is off its CPU, as ours is now.
std::string_view transfer_under_way(const StopRequest& request) {
  ProcFile::Buffer buffer;
  return call_in_kernel_stack(request.thread->kernel_stack.read(buffer), request.call_to_avoid);
}

/// If pmp has been suspended since the tick, the thread's id may have passed to a stranger.
bool is_same_thread(const StopRequest& request) {
  constexpr Nanos kFresh = 20 * kMillisecond;
  if (now() - request.made_at < kFresh) return true;
  ProcFile::Buffer buffer;
  const auto stat = TaskStat::parse(request.thread->stat.read(buffer));
  return stat && stat->start_time == request.start_time;
}

/// One stop of one thread, step by step.
class PtraceStop {
 public:
  PtraceStop(ThreadStopTask& task, const std::atomic<bool>& cancelled)
      : request_(task.request),
        result_(task.result),
        thread_(*request_.thread),
        tid_(thread_.watch.tid()),
        cancelled_(cancelled),
        registers_(*request_.layout) {}

  /// Goes through the work while the thread still runs on another CPU. With cold caches it takes twice as long.
  void warm_caches() {
    registers_.decode();
    registers_.call().interrupted();
    if (request_.last_sp != 0) copy_memory(tid_, request_.plan.ranges(request_.last_sp));
    if (request_.may_be_in_transfer) transfer_under_way(request_);
    if (must_be_on_cpu(request_)) has_run(request_);
    is_running(thread_);
  }

  /// False if the thread is to be left alone, or can't be traced.
  bool seize() {
    if (cancelled_ || (request_.condition != StopRequest::Condition::none && !is_running(thread_))) return false;
    if (const std::string_view call = request_.may_be_in_transfer ? transfer_under_way(request_) : ""; !call.empty()) {
      result_.outcome = Outcome::in_transfer;
      result_.call.call.name = call;
      return false;
    }
    result_.outcome = Outcome::gone;
    if (!is_same_thread(request_)) return false;
    const Tracee::Seize seized = Tracee(tid_).seize();
    result_.outcome = seized == Tracee::Seize::refused ? Outcome::refused : Outcome::gone;
    return seized == Tracee::Seize::done;
  }

  void interrupt() const {
    // Seizing waits for an exec to finish, after which the thread has the id of its process.
    if (!Tracee(tid_).interrupt()) Tracee(thread_.pid).interrupt();
  }

  /// Waits for the stop, copies the thread and lets it go. It has been held since `start`.
  void finish(Nanos start, bool runs_elsewhere) {
    const Nanos interrupted = now();
    const std::optional<TraceeEvent> stop = await_stop(runs_elsewhere);
    if (!stop) return;
    const Nanos noticed = now();
    if (stop->status.ended()) {
      result_.wait_status = Tracee(stop->tid).wait().value_or(stop->status).raw();
      return;
    }
    const bool had_cpu = request_.condition != StopRequest::Condition::preempted ||
                         lost_cpu_within(noticed - request_.preempted_at, request_.sched, thread_.read_sched());
    copy(*stop);
    if (!had_cpu && result_.outcome == Outcome::sampled) result_.outcome = Outcome::stopped_in_vain;
    const Nanos end = now();
    // The news of its release takes about as long to reach another CPU as that of its stop took to come from there.
    const Nanos way_back = runs_elsewhere ? switching_cost(noticed - interrupted) / 2 : 0;
    result_.hold = noticed - interrupted < kPrompt ? end - start + way_back : late_hold(end - start, end - noticed);
  }

  /// The stop came after `planned_at` because pmp's threads had to get onto the CPU and off it again. The thread has
  /// had the CPU for an unknown part of that time, which is taken to be half.
  void note_run_since_poll(Nanos planned_at, Nanos stopped_at) {
    if (result_.outcome != Outcome::sampled || request_.is_steady()) return;
    const auto sched = thread_.read_sched();
    if (!sched) return;
    // If it was running at the poll, its counter lagged then.
    const Nanos most = request_.was_asleep ? kNever : std::midpoint(planned_at, stopped_at) - request_.made_at;
    result_.ran_on = std::max<Nanos>(std::min(sched->ran - request_.ran, most), 0);
    if (!request_.was_asleep) result_.ran_on_error = std::max<Nanos>(stopped_at - planned_at, 0) / 2;
  }

 private:
  std::optional<TraceeEvent> await_stop(bool runs_elsewhere) {
    PeekedEvent peeked;
    const auto is_awaited = [&] { return peeked.result == PeekedEvent::Result::nothing_yet; };
    // A thread on another CPU stops sooner than ours would wake from idle.
    for (const Nanos until = now() + kPrompt / 2; runs_elsewhere && is_awaited() && now() < until;) {
      peeked = peek_event(PeekedEvent::Wait::no);
    }
    while (is_awaited()) {
      peeked = peek_event(PeekedEvent::Wait::yes);
      if (!is_awaited() || !cancelled_) continue;
      result_.outcome = Outcome::given_up;
      break;
    }
    return peeked.result == PeekedEvent::Result::event ? std::optional(peeked.event) : std::nullopt;
  }

  void copy(const TraceeEvent& stop) {
    const HeldThread held(stop, result_.wait_status);
    const auto registers = registers_.load(stop.tid) ? registers_.decode() : std::nullopt;
    if (!registers) return;
    // The repairs come first, since they may be a matter of life and death, and pmp can be killed at any moment.
    if (const Privilege privilege = restore_exec_privilege(registers_); privilege != Privilege::unaffected) {
      const bool lost = privilege == Privilege::lost;
      result_.call = {lost ? CallOutcome::Kind::lost_privilege : CallOutcome::Kind::restarted, syscall_named("execve")};
      return;
    }
    if (stop.tid != tid_) return;
    result_.call = repair_call(registers_, stop.status, request_.repair);
    result_.registers = *registers;
    result_.memory = copy_stacks(request_.plan, request_.layout->arch(), *registers,
                                 [this](Range range) { return read_memory(tid_, range); });
    result_.outcome = Outcome::sampled;
  }

  /// The time in which a thread that stopped late could have run but for us.
  Nanos late_hold(Nanos elapsed, Nanos copying) const {
    const auto sched = thread_.read_sched();
    if (thread_.blocked_while_pending) return copying;
    if (!sched || !request_.sched) return elapsed;
    const Nanos waited = sched->waited - request_.sched->waited;
    const Nanos worked = sched->ran - request_.sched->ran;  // As in a long system call.
    return std::max(elapsed - waited - worked, copying);
  }

  StopRequest& request_;
  StopResult& result_;
  const LocalThread& thread_;
  int tid_;
  const std::atomic<bool>& cancelled_;
  RegisterBlock registers_;
};

void stop_from_other_cpu(StopJob& job, const std::atomic<bool>& cancelled) {
  ThreadStopTask& task = job.stops[0];
  PtraceStop stop(task, cancelled);
  stop.warm_caches();
  const Nanos planned_at = now() + job.delay;
  const auto preempted = job.preemptor != nullptr ? job.preemptor->take_cpu(job.delay, job.next_alarm) : std::nullopt;
  const bool was_on_cpu = !preempted || !must_be_on_cpu(task.request) || has_run(task.request);
  const bool seized = was_on_cpu && stop.seize();
  const Nanos start = preempted.value_or(now());
  if (seized) stop.interrupt();
  if (job.preemptor != nullptr && job.preemptor->give_back()) task.result.from_other_cpu = false;
  if (!seized) return;
  stop.finish(start, true);
  stop.note_run_since_poll(planned_at, start);
}

}  // namespace

void carry_out(StopJob& job, const std::atomic<bool>& cancelled) {
  const auto runs_elsewhere = [](const ThreadStopTask& task) {
    return task.result.from_other_cpu && task.request.condition != StopRequest::Condition::none;
  };
  if (job.preemptor != nullptr || (job.stops.size() == 1 && job.delay == 0 && runs_elsewhere(job.stops[0])))
    return stop_from_other_cpu(job, cancelled);
  Nanos start = now();
  if (!job.stops[0].result.from_other_cpu) job.overhead += switching_cost(start - job.issued_at);
  if (has_only_just_woken(job)) return;
  if (has_missed_the_tick(job, start)) job.delay = job.delay_if_late;
  const Nanos planned_at = start + job.delay;
  if (job.delay > 0 && !cancelled) start = pick_moment(job, start);
  // The one that is stopped may have to wait long for a CPU, and the next tick needs the others.
  std::erase_if(job.stops, [](const ThreadStopTask& task) {
    const bool waiting = task.result.outcome == Outcome::waiting_for_cpu;
    if (waiting) task.request.withdraw();
    return waiting;
  });
  // Never two at once: an exec waits for us to collect the one, while seizing the other would wait for the exec.
  for (ThreadStopTask& task : job.stops) {
    PtraceStop stop(task, cancelled);
    if (!stop.seize()) continue;
    stop.interrupt();
    stop.finish(start, runs_elsewhere(task));
    if (job.strategy != StopJob::Strategy::tick_timer) stop.note_run_since_poll(planned_at, start);
    // No timer has picked its moment, but a signal from another CPU.
    task.result.from_other_cpu |= job.goes_by_arrival && task.request.condition == StopRequest::Condition::preempted;
    start = now();
  }
}

}  // namespace pmp
