#include "capture/local/local_process.h"

#include "base/error.h"
#include "base/thread_choice.h"
#include "linux/syscall_harm.h"
#include "ptrace/access.h"
#include "ptrace/memory.h"
#include "ptrace/register_block.h"

namespace pmp {
namespace {

/// Until a thread has been polled this often, it may be anything, such as a writer to a full pipe.
constexpr uint64_t kYoung = 24;
/// Until a busy thread has slept for so long, each tick reckons with its waking.
constexpr Nanos kLongestSleepOfBusy = 100 * kMillisecond;

Presence presence_of(const StopRequest& request) {
  using enum StopRequest::Condition;
  return (request.condition == on_cpu || request.condition == preempted) && request.sched ? Presence::on_cpu
                                                                                          : Presence::runnable;
}

/// Whether it is likely to end or sleep before a stop from another CPU arrives. That does not matter for a busy thread,
/// which is stopped at each tick, whether it was seen running or not.
bool is_fleeting(const ThreadWatch& watch) {
  constexpr Nanos kShortBurst = 500 * kMicrosecond;
  if (!watch.stat().runnable()) return false;
  if (watch.polls() == 1) return !watch.is_main() && watch.sched().value_or(SchedStat()).ran < kMillisecond;
  return watch.sched() && !watch.busy() && !watch.steady() && watch.usual_burst() < kShortBurst;
}

}  // namespace

LocalProcess::LocalProcess(int pid, bool there_before, const CaptureOptions& options, CaptureQueue& queue)
    : pid_(pid),
      start_time_(process_stat(pid).value_or(TaskStat()).start_time),
      options_(options),
      queue_(queue),
      memory_(pid) {
  queue_.set(fact::kCallsNamed);
  if (options_.wall) queue_.set(fact::kLocksRead);
  const std::string uptime = there_before ? read_file("/proc/uptime").value_or("") : "";
  for (const Thread& thread : find_new_threads(there_before)) {
    bool woke = false;
    if (!observe({}, *thread, woke)) {
      threads_.erase(thread->watch.tid());
      continue;
    }
    thread->watch.note_age(uptime);
    runnable_ += thread->watch.stat().runnable() ? 1 : 0;
    if (!memory_.map()) refresh_memory(thread->watch.tid(), true);
  }
}

bool LocalProcess::is_same_process() const {
  const auto stat = process_stat(pid_);
  return !stat || stat->start_time == start_time_;
}

std::vector<LocalProcess::Thread> LocalProcess::find_new_threads(bool there_before) {
  std::vector<Thread> found;
  if (!is_same_process()) return found;
  for (const int tid : numbered_entries(fmt::format("/proc/{}/task", pid_))) {
    if (threads_.contains(tid)) continue;
    found.push_back(threads_[tid] = std::make_shared<LocalThread>(pid_, tid, there_before, ledgers_));
    found.back()->schedstat.keep_open();
  }
  return found;
}

void LocalProcess::refresh_memory(int tid, bool at_once) {
  at_once ? memory_.refresh(tid) : memory_.refresh_if_stale(tid);
  if (memory_.executable() == known_executable_) return;
  known_executable_ = memory_.executable();
  runs_go_ = known_executable_->is_linked_by_go();
  const Arch* arch = arch_for_elf(known_executable_->head);
  if (arch != nullptr) {
    layout_ = &ptrace_layout(*arch);
    syscall_numbered(*arch, 0);  // Or the first hold would build the index.
  }
  for (const auto& [id, thread] : threads_) {
    queue_.hints().forget(id);
    thread->site.reset();
  }
}

bool LocalProcess::observe(const Tick& tick, LocalThread& thread, bool& woke) {
  const auto sched = thread.read_sched();
  has_schedstat_ |= sched.has_value();
  woke = !thread.watch.slept_through(sched);
  // One sleeper's stat is read anyway: it has the number of threads.
  if (!woke && reported_threads_ != 0) return true;
  thread.ran_lately = !sched || sched != thread.watch.sched();
  // stat costs several times as much, and has nothing new for a thread that is still waiting for a CPU.
  if (many_runnable_ && !thread.ran_lately && thread.watch.stat().runnable() && reported_threads_ != 0) {
    thread.watch.observe(tick, thread.watch.stat(), sched);
    return true;
  }
  if (thread.watch.polls() > 0 && woke && !thread.stop_pending) {
    thread.stat.keep_open();
    thread.syscall.keep_open();
  }
  ProcFile::Buffer buffer;
  const auto stat = TaskStat::parse(thread.stat.read(buffer));
  if (stat && thread.watch.tid() == pid_) leader_gone_ = stat->dead();
  if (!stat || stat->dead()) return false;

  const TaskStat& before = thread.watch.stat();
  if (thread.watch.polls() > 0 && stat->start_time != before.start_time) return false;
  if (stat->page_faults != before.page_faults || stat->virtual_size != before.virtual_size) memory_.note_change();
  const bool new_program = stat->start_stack != start_stack_ && stat->start_stack != 0 && start_stack_ != 0;
  if (stat->start_stack != 0) start_stack_ = stat->start_stack;
  if (new_program) refresh_memory(thread.watch.tid(), true);
  highest_priority_ = std::max(highest_priority_, stat->real_time_priority);
  note_real_time(queue_, before, *stat);
  reported_threads_ = stat->threads;
  const Nanos used = thread.watch.observe(tick, *stat, sched);
  if (thread.stop_pending) thread.cpu_while_pending += used;
  note_poll(queue_, thread.watch, used, is_chosen(options_.threads, thread.watch.tid(), stat->name));
  return true;
}

void LocalProcess::poll(const Tick& tick, const CpuDraw& draw, std::vector<StopRequest>& requests) {
  const size_t parked = std::exchange(parked_, 0);
  crowd_.start_tick(draw);
  if (!crowd_.cpus().empty()) queue_.note_crowd();
  many_runnable_ = std::exchange(runnable_, 0) > kManyRunnable;
  reported_threads_ = 0;
  std::vector<const Thread*> crowd_here;
  for (auto at = threads_.begin(); at != threads_.end();) {
    const Thread& thread = at->second;
    const bool is_in_crowd = crowd_.includes(*thread);
    bool woke = false;
    const bool is_gone =
        is_in_crowd ? Crowd::is_due(*thread, tick) && !observe(tick, *thread, woke)
                    : thread->watch.is_due(tick, options_.once ? 0 : parked) && !poll_thread(tick, thread, requests);
    if (is_gone) {
      note_thread_end(queue_, thread->watch);
      at = threads_.erase(at);
      continue;
    }
    if (is_in_crowd && thread->watch.stat().cpu == draw.cpu) crowd_here.push_back(&thread);
    parked_ += !is_in_crowd && thread->watch.parked(tick) ? 1 : 0;
    runnable_ += thread->watch.stat().runnable() ? 1 : 0;
    if (thread->watch.stat().runnable() && has_schedstat_ && !options_.wall) crowd_.count(*thread);
    ++at;
  }
  sample_crowd(tick, crowd_here, requests);
  if (!threads_.empty() && reported_threads_ == threads_.size() + (leader_gone_ ? 1 : 0)) return;
  for (const Thread& thread : find_new_threads(false)) {
    thread->watch.is_due(tick, 0);
    if (!poll_thread(tick, thread, requests)) threads_.erase(thread->watch.tid());
  }
  if (threads_.empty()) check_alive();
}

/// A thread that is found to have ended is left for its next poll.
void LocalProcess::sample_crowd(const Tick& tick, const std::vector<const Thread*>& threads,
                                std::vector<StopRequest>& requests) {
  const Crowd::Found found = Crowd::search(threads);
  bool woke = false;
  for (const Thread& thread : found.have_run) observe(tick, *thread, woke);
  if (!found.on_cpu) return;
  const size_t before = requests.size();
  found.on_cpu->watch.is_due(tick, 0);
  poll_thread(tick, found.on_cpu, requests);
  if (requests.size() > before) requests.back().goes_by_lot = true;
}

void LocalProcess::check_alive() {
  ended_ |= !is_same_process();
  if (ended_) return;
  const auto stat = process_stat(pid_);
  ended_ |= has_ended(pid_, stat);
  if (ended_ && stat && !wait_status_) wait_status_ = stat->wait_status;
}

bool LocalProcess::poll_thread(const Tick& tick, const Thread& thread, std::vector<StopRequest>& requests) {
  ThreadWatch& watch = thread->watch;
  bool woke = false;
  if (!observe(tick, *thread, woke)) return false;
  const Nanos span = watch.take_span();
  if (!is_chosen(options_.threads, watch.tid(), watch.stat().name)) return true;
  if (thread->stop_pending) {
    thread->time_while_pending += span;
    if (watch.stat().state == 'D') thread->blocked_while_pending = true;
    return true;
  }
  // A program that has just started maps its libraries, and no stack is whole without them.
  if (woke || options_.wall) refresh_memory(watch.tid(), watch.is_main() && watch.polls() < kYoung);
  if (layout_ == nullptr) return true;
  if (woke) watch_transfers(tick, *thread);
  if (sample_if_still_writing(*thread, tick, span)) return true;

  const bool sleeps_on = !woke && watch.polls() > 2;
  // A new thread that is still waiting for its first turn would get the samples of the one that is starting it.
  const bool has_yet_to_run = has_schedstat_ && !watch.sched();
  const bool may_wake = watch.busy() && watch.has_run_within(tick, kLongestSleepOfBusy);
  if (((sleeps_on && !may_wake) || has_yet_to_run) && !options_.wall) return true;
  // A thread that has woken and not yet run is still inside its sleep, which in a sandbox a stop would begin anew.
  thread->just_woken = watch.stat().runnable() && !thread->ran_lately && (sleeps_on || thread->just_woken);
  if (thread->just_woken && options_.wall && may_forbid_restart(watch.tid())) {
    watch.keep_span(span);
    return true;
  }
  std::optional<Sleep> sleep;
  ThreadState state = state_of(*thread, sleeps_on, sleep);
  if (options_.wall && !watch.stat().runnable()) read_lock(*thread);
  state.may_be_in_unsafe_call = thread->guard.leaves_alone(tick.time);
  switch (choose_action(state, options_, Reaction::immediate)) {
    case ThreadAction::infer: {
      const bool in_call = thread->guard.next_sample_is_in_call();
      infer_sample(*thread, tick, span, in_call ? thread->guard.call_to_avoid(tick.time) : "", Presence::runnable);
      break;
    }
    case ThreadAction::skip: break;
    case ThreadAction::postpone: watch.keep_span(span); break;
    case ThreadAction::lose: queue_.count(fact::kLost); break;
    case ThreadAction::reuse: queue_.put(watch.reused_snapshot(tick, span)); break;
    case ThreadAction::stop_running: requests.push_back(request_for(tick, thread, span)); break;
    case ThreadAction::stop_asleep:
      requests.emplace_back(request_for(tick, thread, span)).condition = StopRequest::Condition::none;
      watch.remember_sleep(sleep, true);
      break;
    case ThreadAction::read_asleep: {
      read_without_stop(*thread, *sleep, watch.snapshot(tick, span, false));
      if (thread->read_sched() == watch.sched()) watch.remember_sleep(sleep, false);
    }
  }
  return true;
}

ThreadState LocalProcess::state_of(LocalThread& thread, bool sleeps_on, std::optional<Sleep>& sleep) {
  ThreadWatch& watch = thread.watch;
  ThreadState state{.busy = watch.busy()};
  if (watch.stat().runnable()) return state;
  ProcFile::Buffer buffer;
  if (!sleeps_on || !watch.can_reuse(std::nullopt)) sleep = Sleep::parse(thread.syscall.read(buffer));
  state.activity = activity_in(thread, sleep);
  state.sleep_is_known = sleep.has_value();
  if (!options_.wall) return state;
  state.stack_is_unchanged = watch.can_reuse(sleep);
  state.needs_all_registers = !state.stack_is_unchanged && needs_all_registers(*arch(), queue_.hints().of(watch.tid()));
  return state;
}

void LocalProcess::read_lock(LocalThread& thread) {
  if (std::optional<LockWait>& wait = thread.watch.lock_wait())
    wait->words = read_memory(thread.watch.tid(), wait->range());
}

StackPlan LocalProcess::plan_for(const LocalThread& thread) const {
  return {memory_.map(), thread.watch.tid() == pid_ ? start_stack_ : 0, arch()->red_zone,
          queue_.hints().of(thread.watch.tid()), runs_go_};
}

StopRequest LocalProcess::request_for(const Tick& tick, const Thread& thread, Nanos span) {
  constexpr double kUncontended = 0.9;
  constexpr uint64_t kStopsToBeSure = 48;
  constexpr Nanos kLongBurst = 5 * kMillisecond;
  const ThreadWatch& watch = thread->watch;
  // A new thread has a new stack.
  if (watch.polls() == 1) refresh_memory(watch.tid(), true);
  thread->watch.forget_sleep();
  const bool may_be_in_transfer = thread->guard.is_suspect(tick.time) || watch.polls() < kYoung;
  const bool looks_first = may_be_in_transfer && sees_kernel_stacks() && !options_.accept_risk;
  looks_first && !many_runnable_ && watch.polls() > 2 ? thread->kernel_stack.keep_open() : thread->kernel_stack.close();
  thread->stop_pending = true;
  thread->blocked_while_pending = false;
  thread->time_while_pending = thread->cpu_while_pending = 0;
  StopRequest request{thread, layout_, plan_for(*thread), tick, span};
  request.competes_for_cpu = !options_.wall && watch.served() < kUncontended;
  if (!options_.wall && (request.competes_for_cpu || watch.polls() < kYoung || !watch.stat().runnable()))
    request.condition = StopRequest::Condition::on_cpu;
  request.habit = watch.busy() ? StopRequest::Habit::busy : StopRequest::Habit::rare_bursts;
  if (watch.steady()) {
    const bool computing = thread->stops_since_syscall >= kStopsToBeSure && !may_be_in_transfer;
    request.habit = computing ? StopRequest::Habit::computing : StopRequest::Habit::steady;
  }
  request.cpu = watch.stat().cpu;
  request.last_sp = thread->last_sp;
  request.ran_lately = thread->ran_lately;
  request.was_asleep = !watch.stat().runnable();
  request.wakes_often = !options_.wall && request.habit == StopRequest::Habit::busy && watch.usual_burst() < kLongBurst;
  if (request.wakes_often) thread->status.keep_open();
  request.waits_for_lock = request.was_asleep && thread->watch.lock_wait();
  request.goes_by_lot = !options_.wall && is_fleeting(watch);
  request.may_be_in_transfer = looks_first;
  request.call_to_avoid = thread->guard.call_to_avoid(tick.time);
  request.repair = {options_.accept_risk, thread->unsafe_sleeps};
  request.start_time = watch.stat().start_time;
  request.made_at = now();
  request.sched = watch.sched();
  request.ran = request.sched.value_or(SchedStat()).ran;
  return request;
}

void LocalProcess::read_without_stop(LocalThread& thread, const Sleep& sleep, Snapshot snapshot) {
  if (plan_for(thread).mapping_of(sleep.sp).empty()) refresh_memory(thread.watch.tid(), true);
  thread.watch.forget_sleep();
  snapshot.arch = arch();
  snapshot.map = memory_.map();
  snapshot.registers = registers_of(*arch(), sleep);
  snapshot.memory = copy_memory(thread.watch.tid(), plan_for(thread).ranges(sleep.sp));
  queue_.put(std::move(snapshot));
}

void LocalProcess::check_refusal(const LocalThread& thread) {
  // Another pmp has a thread until that gets a CPU on which to stop, and at a high rate that is many ticks.
  constexpr int kMaxInARow = 20;
  constexpr Nanos kPatience = kSecond;
  const int tid = thread.watch.tid();
  ProcFile::Buffer buffer;
  const auto stat = TaskStat::parse(thread.stat.read(buffer));
  // The kernel also refuses a thread that is ending. And after an exec, a stopper may have this one under its old id.
  if (!stat || stat->dead() || is_ours(tid)) return;
  queue_.count(fact::kLost);
  if (refusals_++ == 0) refused_since_ = now();
  if (options_.once || (refusals_ >= kMaxInARow && now() - refused_since_ > kPatience))
    throw Error(explain_refusal(pid_, tid));
}

void LocalProcess::finish(const StopRequest& request, StopResult result) {
  using Outcome = StopResult::Outcome;
  LocalThread& thread = *request.thread;
  thread.stop_pending = false;
  if (result.wait_status && thread.watch.tid() == pid_) wait_status_ = result.wait_status;
  if (result.outcome == Outcome::refused) return check_refusal(thread);
  if (result.outcome == Outcome::in_transfer) {
    thread.guard.suspect();
    return infer_sample(thread, request.tick, request.span, result.call.call.name, presence_of(request));
  }
  learn_from_stop(request, result);
  if (result.outcome == Outcome::not_running && options_.wall) {
    ProcFile::Buffer buffer;  // It fell asleep just before the stop.
    const auto sleep = Sleep::parse(thread.syscall.read(buffer));
    thread.watch.note_sleep(sleep, sleep ? syscall_of(*arch(), *sleep).name : "");
    read_lock(thread);
    return sleep ? read_without_stop(thread, *sleep, thread.watch.snapshot(request.tick, request.span, false))
                 : queue_.count(fact::kLost);
  }
  if (result.hold > 0) queue_.put(thread.watch.hold(StopCause::sample, result.hold, request.tick.time));
  thread.watch.excuse_wait(result.hold);
  // Among very many runnable threads, the end of the run can come before this one's turn on a CPU.
  if (result.outcome == Outcome::given_up) many_runnable_ ? queue_.count(fact::kLost) : queue_.set(fact::kUnstoppable);
  if (result.outcome == Outcome::sampled &&
      (options_.wall || thread.burst_start.admits(request.was_asleep, result.ran_on)))
    submit(request, std::move(result));
}

void LocalProcess::submit(const StopRequest& request, StopResult result) {
  LocalThread& thread = *request.thread;
  refusals_ = 0;
  thread.stops_since_syscall = result.call.kind == CallOutcome::Kind::no_call ? thread.stops_since_syscall + 1 : 0;
  thread.last_sp = result.registers.value[request.layout->arch().sp];
  const Nanos span = request.span + (options_.wall ? thread.time_while_pending : thread.cpu_while_pending);
  const Nanos weight = take_weight(thread.watch, options_, span, presence_of(request));
  if (!options_.wall) note_lateness(queue_, thread.watch, result.ran_on_error, request.tick, weight);
  Snapshot snapshot = thread.watch.snapshot(request.tick, weight, request.condition != StopRequest::Condition::none);
  snapshot.hold = result.hold;
  if (snapshot.running) snapshot.call = result.call.call.name;
  snapshot.from_other_cpu = result.from_other_cpu;
  snapshot.arch = &request.layout->arch();
  snapshot.registers = result.registers;
  snapshot.memory = std::move(result.memory);
  snapshot.map = request.plan.map;
  const Mapping* code = snapshot.map->find(snapshot.registers.pc);
  if (code == nullptr || !code->executable) {
    refresh_memory(thread.watch.tid(), true);
    snapshot.map = memory_.map();
  }
  queue_.put(std::move(snapshot));
}

void LocalProcess::restart_clock() {
  for (const auto& [tid, thread] : threads_) thread->watch.restart_clock();
}

void LocalProcess::note_usage() {
  for (const auto& [tid, thread] : threads_) pmp::note_usage(queue_, thread->watch);
}

void LocalProcess::flush(const Tick& tick) {
  for (const auto& [tid, thread] : threads_) {
    Snapshot snapshot = thread->watch.reused_snapshot(tick, thread->watch.take_span());
    if (options_.wall && snapshot.weight > 0 && thread->watch.can_reuse(std::nullopt)) queue_.put(std::move(snapshot));
  }
}

}  // namespace pmp
