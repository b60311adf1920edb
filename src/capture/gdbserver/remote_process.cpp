#include "capture/gdbserver/remote_process.h"

#include <algorithm>

#include "base/thread_choice.h"
#include "capture/policy.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

constexpr size_t kLongestProcLine = 1024;
constexpr uint64_t kTargetPage = 4096;

}  // namespace

RemoteProcess::RemoteProcess(Session& session, const CaptureOptions& options, CaptureQueue& queue,
                             const SchedStatsByThread& past)
    : session_(session), options_(options), queue_(queue), description_(session.describe()), memory_(session, queue) {
  const Bytes status = session_.files().read_now(fmt::format("/proc/{}/status", session_.pid()));
  if (status.empty() && !session_.wait_status()) {
    fail("the stub can't read /proc/{} on the target; mount /proc there", session_.pid());
  }
  reported_threads_ = parse_integer<uint32_t>(proc_field(status, "Threads")).value_or(1);
  // It does not help that gdbserver shares the program's CPU, if a request that comes in on another one wakes it.
  stops_from_other_cpu_ = trim(session_.files().read_now("/sys/devices/system/cpu/online")) != "0";
  queue_.set(fact::kCallsNamed);
  if (options_.threads.empty()) {
    session_.files().open(fmt::format("/proc/{}/stat", session_.pid()), [this](int fd) { stat_fd_ = fd; });
    if (!options_.once && !session_.link().in_lockstep()) read_past_usage();
  }
  start_program(past);
}

void RemoteProcess::read_past_usage() {
  session_.files().read_whole("/proc/uptime", [this](const std::optional<Bytes>& uptime) {
    uptime_ = uptime.value_or("");
    session_.files().read(stat_fd_, 0, kLongestProcLine, [this](const std::optional<Bytes>& text) {
      if (const auto stat = TaskStat::parse(text.value_or(""))) usage_.note_past(stat->user_time(), stat->age(uptime_));
    });
  });
}

void RemoteProcess::start_program(const SchedStatsByThread& past) {
  execs_ = session_.execs();
  list_threads(true);
  session_.link().wait_for_replies();
  for (const auto& [tid, thread] : threads_) {
    if (past.contains(tid)) thread->watch.note_past(past.at(tid));
    read_state({}, thread);
  }
  session_.link().wait_for_replies();
  for (const auto& [tid, thread] : threads_) thread->watch.note_age(uptime_);
  drop_gone_threads();
  memory_.refresh(live_thread());
  session_.link().wait_for_replies();
  if (memory_.executable()) queue_.set(fact::kProgram, base_name(memory_.executable()->path));
  queue_.set(fact::kArch, arch().name);
}

int RemoteProcess::live_thread() const { return threads_.empty() ? session_.pid() : threads_.begin()->first; }

void RemoteProcess::keep_up() {
  if (execs_ != session_.execs()) {
    session_.link().wait_for_replies();
    memory_.release_waiting();
    for (const auto& [tid, thread] : threads_) thread->gone = true;
    drop_gone_threads();
    leader_gone_ = false;
    risks_.forget_program();
    session_.follow_missed_exec();
    if (session_.wait_status()) return;
    description_ = session_.describe();
    start_program();
  }
  risks_.check_calls();
  drop_gone_threads();
  const bool full = threads_.size() >= kMaxWatched;
  if (!listing_ && (threads_.empty() || !is_known()) && now() - listed_at_ > (full ? kSecond : 0)) list_threads(false);
  memory_.refresh_if_due(live_thread());
  stub_clock_.read_if_due();
  if (now() >= next_usage_) note_usage();
  if (now() - checked_at_ > kSecond && !threads_.empty()) {
    checked_at_ = now();
    risks_.forget_descriptors();
    session_.files().read_whole(
        frequency_file(threads_.begin()->second->watch.stat().cpu),
        [this](const std::optional<Bytes>& text) { note_frequency(queue_, text.value_or("")); });
  }
}

void RemoteProcess::note_thread_usage() {
  for (const auto& [tid, thread] : threads_) pmp::note_usage(queue_, thread->watch);
}

void RemoteProcess::note_usage() {
  next_usage_ = now() + kUsageEvery * (session_.link().in_lockstep() ? 4 : 1);
  note_thread_usage();
  session_.files().read(stat_fd_, 0, kLongestProcLine, [this, asked_at = now()](const std::optional<Bytes>& text) {
    if (const auto stat = TaskStat::parse(text.value_or("")))
      usage_.update(queue_, stat->user_time(), stat->system_time, asked_at);
  });
}

void RemoteProcess::list_threads(bool there_before) {
  listing_ = true;
  session_.list_threads(reported_threads_ + 2, [this, there_before](const std::vector<int>& tids) {
    listing_ = false;
    listed_at_ = now();
    for (const int tid : tids) {
      const bool ended_leader = tid == session_.pid() && leader_gone_;
      if (!threads_.contains(tid) && !ended_leader && threads_.size() < kMaxWatched) add_thread(tid, there_before);
    }
    if (tids.size() > kMaxWatched) queue_.set(fact::kUnwatched, static_cast<int64_t>(tids.size() - kMaxWatched));
  });
}

void RemoteProcess::add_thread(int tid, bool there_before) {
  const Thread thread = threads_[tid] = std::make_shared<RemoteThread>(session_.pid(), tid, there_before, ledgers_);
  const std::string directory = fmt::format("/proc/{}/task/{}/", session_.pid(), tid);
  session_.files().open(directory + "schedstat", [thread](int fd) { thread->schedstat_fd = fd; });
  session_.files().open(directory + "syscall", [thread](int fd) { thread->syscall_fd = fd; });
  session_.files().open(directory + "stat", [thread](int fd) {
    thread->stat_fd = fd;
    thread->opened = true;
    thread->gone |= fd == HostFiles::kNone;
  });
  if (there_before) return;
  memory_.note_change();
  stub_clock_.note(ProfilerTime::Work::tracing);
}

void RemoteProcess::drop_gone_threads() {
  std::erase_if(threads_, [this](const auto& entry) {
    RemoteThread& thread = *entry.second;
    if (!thread.gone || !thread.opened) return false;
    for (const int fd : {thread.stat_fd, thread.schedstat_fd, thread.syscall_fd}) session_.files().close(fd);
    note_thread_end(queue_, thread.watch);
    session_.forget_thread(entry.first);
    return true;
  });
}

std::vector<RemoteProcess::Thread> RemoteProcess::due(const Tick& tick, bool all) {
  size_t parked = 0;
  for (const auto& [tid, thread] : threads_) parked += !all && thread->watch.parked(tick) ? 1 : 0;
  std::vector<Thread> threads;
  for (const auto& [tid, thread] : threads_) {
    if (thread->opened && !thread->gone && thread->watch.is_due(tick, parked)) threads.push_back(thread);
  }
  return threads;
}

void RemoteProcess::read_state(const Tick& tick, const Thread& thread) {
  const auto state = std::make_shared<StateFiles>(StateFiles{tick});
  HostFiles& files = session_.files();
  // Where gdbserver shares the program's CPU, each request is taken from the program.
  // But at a low rate, the run's cost would be known only long afterwards.
  constexpr Nanos kLongSlot = 25 * kMillisecond;
  if ((tick.span > kLongSlot && !session_.link().in_lockstep()) || !thread->watch.skips_sched()) {
    files.read(thread->schedstat_fd, 0, kLongestProcLine,
               [state](const std::optional<Bytes>& text) { state->schedstat = text.value_or(""); });
  }
  // stat is by far the longest, and says little that is new of a thread that keeps running.
  const bool briefly = is_predictable(*thread) && thread->watch.sched() && now() - thread->stat_read_at < 2 * kSecond;
  files.read(thread->syscall_fd, 0, kLongestProcLine, [this, thread, state, briefly](const std::optional<Bytes>& text) {
    state->syscall = text.value_or("");
    if (briefly) says_running(state->syscall) ? observe(*thread, *state) : read_stat(thread, state);
  });
  if (!briefly) read_stat(thread, state);
}

void RemoteProcess::glance_at(const Tick& tick, const Thread& thread) {
  constexpr uint64_t kFullReadEvery = 8;
  const bool is_full_turn = (thread->glances++ + static_cast<uint64_t>(thread->watch.tid())) % kFullReadEvery == 0;
  if (is_full_turn || thread->watch.needs_baseline() || thread->watch.busy() || !thread->sleep ||
      thread->watch.stat().state == 'D')
    return read_state(tick, thread);
  session_.files().read(
      thread->syscall_fd, 0, kLongestProcLine, [this, tick, thread](const std::optional<Bytes>& text) {
        const bool runs = says_running(text.value_or(""));
        // Only a sleep that has been judged before needs no second look.
        const auto sleep = Sleep::parse(text.value_or(""));
        const auto& known = thread->sleep;
        const bool same = sleep && known && sleep->syscall == known->syscall && sleep->pc == known->pc &&
                          sleep->sp == known->sp && !is_read(arch(), *sleep);
        thread->polled_at = now();
        runs || same ? thread->watch.glance(runs) : read_state(tick, thread);
      });
}

void RemoteProcess::read_stat(const Thread& thread, const std::shared_ptr<StateFiles>& state) {
  session_.files().read(
      thread->stat_fd, 0, kLongestProcLine,
      [this, thread, state, damaged = session_.link().damaged_replies()](const std::optional<Bytes>& text) {
        if (session_.link().damaged_replies() != damaged) return;  // That is not the thread's end.

        thread->sleep = Sleep::parse(state->syscall);
        if (thread->sleep && thread->sleep->syscall >= 0)
          std::tie(thread->last_sleep_sp, thread->last_sleep_pc) = std::pair(thread->sleep->sp, thread->sleep->pc);
        thread->stat_text = text.value_or("");
        thread->stat_read_at = now();
        observe(*thread, *state);
      });
}

void RemoteProcess::observe(RemoteThread& thread, const StateFiles& state) {
  const auto stat = TaskStat::parse(thread.stat_text);
  if (!stat || stat->dead()) {
    thread.gone = true;
    leader_gone_ |= stat && thread.watch.tid() == session_.pid();
    return;
  }
  memory_.note_state(thread.watch.stat(), *stat);
  note_real_time(queue_, thread.watch.stat(), *stat);
  if (std::exchange(reported_threads_, stat->threads) != stat->threads) stub_clock_.note(ProfilerTime::Work::tracing);
  thread.polled_at = now();
  if (stat->start_stack != 0) start_stack_ = stat->start_stack;
  const Nanos used = state.schedstat
                         ? thread.watch.observe(state.tick, *stat, SchedStat::parse(*state.schedstat), state.asked_at)
                         : thread.watch.extrapolate(state.tick, *stat);
  note_poll(queue_, thread.watch, used, wants(thread));
  if (thread.has_slept_unsafely) thread.watch.keep_own_ledger();
  thread.guard.observe(now(), *stat);
  risks_.judge_sleep(thread);
  risks_.count_harm_at_ends(thread);
  if (const auto& wait = thread.watch.lock_wait(); locks_ && wait && !stat->runnable()) locks_->note(*wait);
}

void RemoteProcess::start_reading_locks() {
  locks_.emplace(session_);
  queue_.set(fact::kLocksRead);
}

void RemoteProcess::read_locks() {
  if (locks_) locks_->read_all(live_thread());
}

void RemoteProcess::read_new_locks() {
  if (locks_ && locks_->read_new(live_thread())) session_.link().wait_for_replies();
}

bool RemoteProcess::holds_lock(const RemoteThread& thread) const {
  return locks_ && std::ranges::any_of(threads_, [&](const auto& waiter) {
           std::optional<LockWait> wait = waiter.second->watch.lock_wait();
           if (wait) locks_->fill(*wait);
           return wait &&
                  lock_in(arch(), *wait, FutexUse::mutex).value_or(ContendedLock()).holder == thread.watch.tid();
         });
}

void RemoteProcess::count_harm_at_end() {
  for (const auto& [tid, thread] : threads_) {
    if (thread->opened) read_state({}, thread);
  }
  session_.link().wait_for_replies();
  for (const auto& [tid, thread] : threads_) {
    if (thread->gone) continue;
    ++thread->unjudged_stops;
    risks_.count_harm_at_ends(*thread);
  }
}

bool RemoteProcess::wants(const RemoteThread& thread) const {
  return !thread.gone && is_chosen(options_.threads, thread.watch.tid(), thread.watch.stat().name);
}

StackPlan RemoteProcess::plan_for(const RemoteThread& thread) {
  return {memory_.map(), thread.watch.tid() == session_.pid() ? start_stack_ : 0, arch().red_zone,
          queue_.hints().of(thread.watch.tid())};
}

/// A read that crosses the end of a mapping fails as a whole, so an unknown one is read page by page.
std::vector<Range> RemoteProcess::stack_ranges(const RemoteThread& thread, Address sp) {
  const StackPlan plan = plan_for(thread);
  if (!plan.mapping_of(sp).empty()) return plan.ranges(sp);
  std::vector<Range> pages;
  for (Address at = sp; pages.size() < 4; at = pages.back().end) pages.push_back({at, (at | (kTargetPage - 1)) + 1});
  return pages;
}

Bytes RemoteProcess::register_block(const Reply& reply) {
  if (reply.failed()) return {};
  const size_t available = std::min(reply.data.find('x'), reply.data.size());
  return from_hex(ByteView(reply.data).substr(0, available & ~size_t{1})).value_or("");
}

void RemoteProcess::note_stack_pointer(RemoteThread& thread, Address sp) {
  constexpr size_t kMaxStacks = 16;
  thread.last_stack = plan_for(thread).mapping_of(sp).end;
  if (thread.last_stack == 0) return memory_.note_change();
  if (thread.lowest_sp.size() == kMaxStacks) thread.lowest_sp.clear();
  Address& lowest = thread.lowest_sp.try_emplace(thread.last_stack, sp).first->second;
  lowest = std::min(lowest, sp);
}

void RemoteProcess::count_harm(StoppedThread stop) {
  if (is_predictable(*stop.thread)) risks_.note_place(stop.block);
  risks_.count_harm(std::move(stop));
}

void RemoteProcess::infer_sample(RemoteThread& thread, const Tick& tick, Nanos span) {
  const std::string_view call = thread.guard.next_sample_is_in_call() ? thread.guard.call_to_avoid(now()) : "";
  Snapshot snapshot = thread.watch.snapshot(tick, take_weight(thread.watch, options_, span), true);
  thread.watch.forget_sleep();
  mark_as_inferred(snapshot, call, queue_);
  if (call.empty()) return queue_.put(std::move(snapshot));
  snapshot.arch = &arch();
  snapshot.registers = thread.harmed_registers;
  snapshot.memory = thread.harmed_stack;
  memory_.submit(std::move(snapshot));
}

void RemoteProcess::submit(RemoteThread& thread, Snapshot snapshot, Nanos span, Nanos unseen) {
  snapshot.arch = &arch();
  snapshot.from_other_cpu = stops_from_other_cpu_;
  if (!locks_) snapshot.lock.reset();
  if (snapshot.lock) locks_->fill(*snapshot.lock);
  snapshot.weight = take_weight(thread.watch, options_, span);
  if (snapshot.running) {
    // A thread that has just woken keeps gdbserver from its CPU, so the stop comes later in the burst than its tick.
    // It does so again after the resume, which moves no sample.
    const Nanos lateness = unseen + stub_clock_.waited() / 2 / ++running_samples_;
    note_lateness(queue_, thread.watch, lateness, snapshot.tick, snapshot.weight);
  }
  memory_.submit(std::move(snapshot));
}

void RemoteProcess::note_stop_of_all() {
  for (const auto& [tid, thread] : threads_) thread->watch.note_stop_of_all();
}

void RemoteProcess::restart_clock() {
  for (const auto& [tid, thread] : threads_) thread->watch.restart_clock();
  stub_clock_.restart();
  usage_.restart();
  next_usage_ = 0;
}

}  // namespace pmp
