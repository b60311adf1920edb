#include "capture/gdbserver/thread_sampler.h"

#include <algorithm>

#include "base/text.h"
#include "capture/gdbserver/stop_timing.h"
#include "capture/policy.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

using Thread = RemoteProcess::Thread;

/// Of a thread's `syscall` or `schedstat`.
constexpr size_t kLongestShortLine = 256;
/// With more, polling all of each thread's files would take longer than many a burst of work.
constexpr size_t kFewToPoll = 8;

/// One stop of one thread, from the request to the confirmed resume. Each step runs when a reply arrives.
class ThreadStop : public std::enable_shared_from_this<ThreadStop> {
 public:
  ThreadStop(NonStopSession& session, RemoteProcess& process, Thread thread, const Tick& tick, Nanos span,
             bool only_if_awake)
      : process_(process), session_(session), thread_(std::move(thread)), span_(span), only_if_awake_(only_if_awake) {
    snapshot_ = thread_->watch.snapshot(tick, span, thread_->watch.stat().runnable());
  }

  void run() {
    const int tid = thread_->watch.tid();
    const auto self = shared_from_this();
    // The thread's state is a round trip old. This says what the thread is doing when the stop gets there.
    const int syscall_fd = process_.is_predictable(*thread_) ? HostFiles::kNone : thread_->syscall_fd;
    session_.files().read(syscall_fd, 0, kLongestShortLine, [self](const std::optional<Bytes>& text) {
      if (text) self->note_state_before(*text);
    });
    session_.stop_thread(
        tid, [self](const Reply& reply) { self->timing_.asked = self->arrival(reply.at); },
        [self](const StopReply& stop, Nanos at) { self->read(stop, at); });

    // A thread that has ended is never reported, and one in an uninterruptible sleep not until it wakes.
    const Nanos patience = (session_.link().in_lockstep() ? 60 : 20) * kMillisecond + 2 * session_.link().round_trip() +
                           200 * session_.link().traits().byte_time;
    const auto settled = [this] {
      return step_ != Step::requested || session_.wait_status() || session_.job_stopped();
    };
    const Nanos deadline = now() + kSecond;
    while (!session_.link().wait(settled, now() + patience)) {
      session_.link().wait_for_replies();
      session_.recover_lost_report();
      session_.link().wait_for_replies();
      if (settled()) break;
      process_.read_state(snapshot_.tick, thread_);
      session_.link().wait_for_replies();
      const char state = thread_->watch.stat().state;
      if (thread_->gone || state == 'D' || now() > deadline) break;
    }
    if (step_ == Step::requested) {
      session_.abandon_stop(tid);
      if (!thread_->gone && !settled()) process_.queue().set(fact::kUnstoppable);
      return;
    }
    session_.link().wait([this] { return step_ == Step::resumed; });
  }

 private:
  enum class Step : uint8_t { requested, stopped, resumed };

  StopTiming::Arrival arrival(Nanos at) const { return {at, session_.link().bytes_received()}; }

  void note_state_before(std::string_view syscall) {
    sleep_before_ = Sleep::parse(syscall);
    snapshot_.running = says_running(syscall) || (sleep_before_ && thread_->is_runnable_despite(*sleep_before_));
    if (sleep_before_) process_.risks().note_sleep_before_stop(*sleep_before_);
  }

  void read(const StopReply& stop, Nanos at) {
    step_ = Step::stopped;
    stop_ = stop;
    timing_.reported = arrival(at);
    if (stop.kind == StopReply::Kind::exec) return resume();
    const auto self = shared_from_this();
    const Description& description = process_.description();
    const Address sp = stop.register_value(process_.arch(), description.sp_number).value_or(0);
    const Address pc = stop.register_value(process_.arch(), description.pc_number).value_or(0);
    // At a call that a stop breaks, the resume has to wait until the registers are checked: one more round trip.
    const bool may_need_restart = stop.signal == 0 && process_.risks().is_unsafe_site(pc) &&
                                  (process_.arch().reissue != Reissue::impossible || sleep_before_);
    // x86 unwinds from the registers that came with the stop. The rest only tell of system calls.
    const bool brief = !may_need_restart && process_.is_predictable(*thread_) && process_.risks().is_plain_code(pc) &&
                       !needs_all_registers(process_.arch(), process_.queue().hints().of(stop.thread.tid));
    if (brief) expedited_ = description.expedited(stop.expedited);
    const bool selected = expedited_ && process_.threads().size() == 1 && session_.last_selected() == stop.thread.tid;
    if (!selected)
      session_.select(stop.thread.tid,
                      [self](const Reply& reply) { self->timing_.answered = self->arrival(reply.at); });
    if (stop.signal == 0) session_.check_own_stop(stop.thread.tid);
    // The registers have lost the first argument of a call, and this file still has it.
    if (process_.arch().reissue == Reissue::rewind && (may_need_restart || !process_.is_predictable(*thread_))) {
      session_.files().read(thread_->syscall_fd, 0, kLongestShortLine,
                            [self](const std::optional<Bytes>& text) { self->syscall_ = text.value_or(""); });
    }
    if (may_need_restart) ++reads_before_resume_;
    if (!expedited_) {
      session_.link().send("g", [self, may_need_restart](const Reply& reply) {
        self->block_ = RemoteProcess::register_block(reply);
        self->block_size_ = reply.data.size() / 2;
        if (may_need_restart) self->restart_interrupted_call();
      });
    }
    read_stack(sp);
    const GoThread go = process_.queue().hints().of(stop.thread.tid).go;
    if (go.current_offset == 0 || (go.machine != 0 && !go.system_stack.contains(sp))) return resume();
    // Replies come in order, so this one marks the end of the reads.
    session_.select(stop.thread.tid, [self](const Reply& /*any*/) { self->read_further(); });
  }

  /// Each of these reads depends on the one before, and so holds the thread for another round trip.
  void read_further() {
    const auto registers = process_.description().layout.decode(block_);
    const auto range = registers
                           ? process_.plan_for(*thread_).further_range(process_.arch(), *registers, snapshot_.memory)
                           : std::nullopt;
    if (!range) return resume();
    session_.select(stop_.thread.tid);
    session_.read_memory(*range, [self = shared_from_this()](MemoryCopy copy) {
      self->snapshot_.memory.push_back(std::move(copy));
      self->read_further();
    });
  }

  void read_stack(Address sp) {
    const bool bytes_are_time = session_.link().in_lockstep() && session_.link().traits().byte_time > 0;
    const auto take = [self = shared_from_this(), bytes_are_time](MemoryCopy copy) {
      self->snapshot_.memory.push_back(std::move(copy));
      if (bytes_are_time) self->resume();
    };
    process_.note_stack_pointer(*thread_, sp);
    for (const Range& range : process_.stack_ranges(*thread_, sp)) {
      if (bytes_are_time) {
        ++reads_before_resume_;
        read_through_cache(session_, thread_->stack_cache, range, take);
      } else {
        session_.read_memory(range, take);
      }
    }
  }

  void restart_interrupted_call() {
    const StoppedCall call(process_.description().layout, block_);
    if (!call.interrupted()) return resume();
    if (process_.arch().reissue == Reissue::restart_code) return reissue("");
    session_.files().read_whole(
        fmt::format("/proc/{}/status", stop_.thread.tid),
        [self = shared_from_this()](const std::optional<Bytes>& text) { self->reissue(text.value_or("")); });
  }

  /// Whether the thread's registers are those of the sleep that it was in just before the stop.
  bool was_asleep_in_this_call() {
    const auto registers = process_.description().layout.decode(block_);
    const Arch& arch = process_.arch();
    if (!sleep_before_ || !registers || sleep_before_->syscall < 0) return false;
    const Sleep& sleep = *sleep_before_;
    const Syscall call = StoppedCall(process_.description().layout, block_).syscall();
    bool same = sleep.pc == registers->pc && sleep.sp == registers->value[arch.sp] &&
                (hides_its_call(arch, sleep) || syscall_of(arch, sleep).name == call.name);
    for (size_t i = 1; i < arch.syscall_arguments.size(); ++i) {
      same &= arch.to_signed(sleep.arguments[i]) == arch.to_signed(registers->value[arch.syscall_arguments[i]]);
    }
    return same;
  }

  /// For CPUs on which the result of a call overwrites it.
  std::optional<uint64_t> first_argument() {
    if (const auto shown = Sleep::parse(syscall_); shown && shown->syscall >= 0) return shown->arguments[0];
    // The thread may have woken and made the same call on another descriptor, unless it never does that.
    if (sleep_before_ && was_asleep_in_this_call() && thread_->first_arguments.is_always_that_of(*sleep_before_))
      return sleep_before_->arguments[0];
    return std::nullopt;
  }

  /// Where the kernel does not show the call of a stopped thread, as on aarch64 and on old ARM kernels.
  bool reissue_sleep_before(StoppedCall& call, std::string_view status) {
    const auto first = first_argument();
    const uint64_t blocked = signal_set(status, "SigBlk");
    // An EINTR that a real signal has caused is the program's to see.
    return first && sleep_before_ && was_asleep_in_this_call() && first == sleep_before_->arguments[0] &&
           !status.empty() && (pending_signals(status) & ~blocked) == 0 && call.issue_again(*first);
  }

  void reissue(std::string_view status) {
    Bytes changed = block_;
    StoppedCall call(process_.description().layout, changed);
    if (call.reissue(syscall_, status) || reissue_sleep_before(call, status)) {
      session_.select(stop_.thread.tid);
      // gdbserver wants them all. It has zeros for those that it could not read, as on ARM, and does not write those.
      changed.resize(block_size_);
      session_.link().send("G" + to_hex(changed),
                           [self = shared_from_this()](const Reply& reply) { self->call_restarted_ = reply.ok(); });
    }
    resume();
  }

  /// Takes effect once nothing is left that needs the thread to hold still.
  void resume() {
    if (--reads_before_resume_ > 0) return;
    session_.resume(stop_, [self = shared_from_this()](const Reply& reply) { self->finish(reply.at); });
  }

  void finish(Nanos at) {
    step_ = Step::resumed;
    timing_.resumed = arrival(at);
    snapshot_.hold = timing_.hold();
    Hold hold = thread_->watch.hold(StopCause::sample, snapshot_.hold, snapshot_.tick.time);
    if (process_.stub_clock().checks_holds()) hold.doubtful = timing_.doubtful();
    const Nanos since_poll = std::max<Nanos>(timing_.began_at() - thread_->polled_at, 0);
    // Only among threads that were stopped for being awake is more of the sleep left than at a random moment.
    const Nanos awake_ago = only_if_awake_ && thread_->watch.stat().runnable() ? since_poll : kNever;
    if (!snapshot_.running) hold.asleep = thread_->watch.sleeps_through(hold.length - hold.doubtful, awake_ago);
    process_.queue().put(std::move(hold));
    const auto registers = expedited_ ? expedited_ : process_.description().layout.decode(block_);
    if (!registers) return process_.queue().count(fact::kLost);
    if (call_restarted_) {
      process_.queue().count(fact::kRestarted);
    } else if (stop_.signal == 0 && !expedited_) {
      process_.count_harm({thread_, block_, snapshot_.memory, first_argument()});
    }
    snapshot_.registers = *registers;
    if (snapshot_.running) snapshot_.lock.reset();
    if (!expedited_ && (snapshot_.running || snapshot_.call.empty()))
      snapshot_.call = StoppedCall(process_.description().layout, block_).syscall().name;
    const bool was_working = snapshot_.running && !thread_->is_only_at_sleep(process_.arch(), *registers);
    const Nanos unseen = only_if_awake_ ? since_poll : 0;
    if (was_working || process_.options().wall) process_.submit(*thread_, std::move(snapshot_), span_, unseen);
  }

  RemoteProcess& process_;
  NonStopSession& session_;
  Thread thread_;
  Nanos span_;
  /// There would have been no stop if the poll had found the thread asleep.
  bool only_if_awake_;
  Snapshot snapshot_;
  StopReply stop_;
  Bytes block_;
  size_t block_size_ = 0;  ///< With the registers that the stub does not have.
  std::optional<Registers> expedited_;
  std::optional<Sleep> sleep_before_;  ///< In the moment before the stop.
  Bytes syscall_;                      ///< The file of that name, during the stop.
  StopTiming timing_;
  int reads_before_resume_ = 1;
  Step step_ = Step::requested;
  bool call_restarted_ = false;
};

/// Takes a sleeper's stack with no stop, from the stack pointer and the pc that the kernel shows.
void read_sleeping_thread(RemoteProcess& process, const Thread& thread, const Tick& tick, Nanos span) {
  Session& session = process.session();
  const Sleep sleep = *thread->sleep;
  const auto snapshot = std::make_shared<Snapshot>(thread->watch.snapshot(tick, span, false));
  snapshot->registers = registers_of(process.arch(), sleep);
  process.note_stack_pointer(*thread, sleep.sp);
  thread->watch.forget_sleep();
  session.select(thread->watch.tid());
  for (const Range& range : process.plan_for(*thread).ranges(sleep.sp)) {
    session.read_memory(range, [snapshot](MemoryCopy copy) { snapshot->memory.push_back(std::move(copy)); });
  }
  session.files().read(thread->schedstat_fd, 0, kLongestShortLine, [thread, sleep](const std::optional<Bytes>& text) {
    if (thread->last_stack != 0 && SchedStat::parse(text.value_or("")) == thread->watch.sched())
      thread->watch.remember_sleep(sleep, false);
  });
  session.select(thread->watch.tid(), [&process, thread, snapshot, span](const Reply& /*any*/) {
    process.submit(*thread, std::move(*snapshot), span);
  });
}

ThreadState state_of(RemoteProcess& process, RemoteThread& thread) {
  using Activity = ThreadState::Activity;
  ThreadWatch& watch = thread.watch;
  ThreadState state{.busy = watch.busy(), .has_slept_unsafely = thread.has_slept_unsafely};
  state.may_be_in_unsafe_call = thread.guard.leaves_alone(now());
  if (watch.stat().runnable()) return state;
  state.activity = watch.stat().state == 'S' && !thread.in_unsafe_sleep ? Activity::safe_sleep : Activity::unsafe_sleep;
  if (!process.options().wall) return state;
  state.sleep_is_known = thread.sleep.has_value();
  state.stack_is_unchanged = watch.can_reuse(thread.sleep);
  state.needs_all_registers = needs_all_registers(process.arch(), process.queue().hints().of(watch.tid()));
  return state;
}

void sample_thread(NonStopSession& session, RemoteProcess& process, const Thread& thread, const Tick& tick,
                   Nanos span) {
  ThreadWatch& watch = thread->watch;
  const ThreadState state = state_of(process, *thread);
  switch (choose_action(state, process.options(), Reaction::round_trip)) {
    case ThreadAction::skip: return;
    case ThreadAction::postpone: return watch.keep_span(span);
    case ThreadAction::reuse: return process.submit(*thread, watch.reused_snapshot(tick, span), span);
    case ThreadAction::read_asleep: return read_sleeping_thread(process, thread, tick, span);
    case ThreadAction::infer: return process.infer_sample(*thread, tick, span);
    case ThreadAction::lose: return process.queue().count(fact::kLost);
    case ThreadAction::stop_running: watch.forget_sleep(); break;
    case ThreadAction::stop_asleep: watch.remember_sleep(thread->sleep, true); break;
  }
  ThreadState asleep = state;
  asleep.activity = ThreadState::Activity::safe_sleep;
  const bool only_if_awake =
      choose_action(asleep, process.options(), Reaction::round_trip) != ThreadAction::stop_running;
  std::make_shared<ThreadStop>(session, process, thread, tick, span, only_if_awake)->run();
}

}  // namespace

void sample_thread_by_thread(NonStopSession& session, RemoteProcess& process, const Tick& tick) {
  std::vector<Thread> threads = process.due(tick, process.options().once);
  // Those that seldom run may soon be asleep again, so they are polled last and stopped first.
  std::stable_partition(threads.begin(), threads.end(), [](const Thread& thread) { return !thread->watch.busy(); });
  const bool glances = !process.options().wall && threads.size() > kFewToPoll;
  for (auto thread = threads.rbegin(); thread != threads.rend(); ++thread)
    glances ? process.glance_at(tick, *thread) : process.read_state(tick, *thread);
  process.read_locks();
  // This also lets the other traffic drain, behind which a resume would have to wait.
  session.link().wait_for_replies();
  process.read_new_locks();
  // What a lock's holder is doing has to be seen before it lets go.
  std::stable_partition(threads.begin(), threads.end(),
                        [&](const Thread& thread) { return process.holds_lock(*thread); });
  const int program = session.execs();
  for (const Thread& thread : threads) {
    const Nanos span = thread->watch.take_span();
    if (session.wait_status() || session.job_stopped() || session.execs() != program) return;
    if (process.wants(*thread)) sample_thread(session, process, thread, tick, span);
  }
}

}  // namespace pmp
