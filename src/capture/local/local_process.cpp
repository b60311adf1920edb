#include "capture/local/local_process.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/thread_choice.h"
#include "linux/syscall_harm.h"
#include "ptrace/access.h"

namespace pmp {
namespace {

using Outcome = StopOrder::Outcome;

/// Until a thread has been looked at this often, it may be anything, such as a writer to a full pipe.
constexpr uint64_t kYoung = 24;

const RegisterLayout* ptrace_layout(const Arch* arch) {
  static const std::vector<RegisterLayout> layouts = [] {
    std::vector<RegisterLayout> all;
    for (const Arch* each : all_archs()) all.emplace_back(*each, each->ptrace_registers);
    return all;
  }();
  for (const RegisterLayout& layout : layouts) {
    if (&layout.arch() == arch) return &layout;
  }
  return nullptr;
}

std::string writes_done(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  return std::string(proc_field(ProcFile(thread.pid, thread.watch.tid(), "io").read(buffer), "syscw"));
}

}  // namespace

LocalProcess::LocalProcess(int pid, bool there_before, const CaptureOptions& options, CaptureQueue& queue)
    : pid_(pid), options_(options), queue_(queue), memory_(pid) {
  for (const Thread& thread : find_new_threads(there_before)) {
    bool woke = false;
    if (!observe({}, *thread, woke)) {
      threads_.erase(thread->watch.tid());
      continue;
    }
    runnable_ += thread->watch.stat().runnable() ? 1 : 0;
    if (!memory_.map()) refresh_memory(thread->watch.tid(), true);
  }
}

std::vector<LocalProcess::Thread> LocalProcess::find_new_threads(bool there_before) {
  std::vector<Thread> found;
  for (const int tid : numbered_entries(fmt::format("/proc/{}/task", pid_))) {
    if (threads_.contains(tid)) continue;
    found.push_back(threads_[tid] = std::make_shared<LocalThread>(pid_, tid, there_before));
    found.back()->schedstat.keep_open();
  }
  return found;
}

void LocalProcess::refresh_memory(int tid, bool at_once) {
  at_once ? memory_.refresh(tid) : memory_.refresh_if_stale(tid);
  if (memory_.executable() == known_executable_) return;
  known_executable_ = memory_.executable();
  const Arch* arch = arch_for_elf(known_executable_->head);
  if (arch != nullptr) layout_ = ptrace_layout(arch);
  for (const auto& [id, thread] : threads_) queue_.hints().forget(id);
}

bool LocalProcess::observe(const Tick& tick, LocalThread& thread, bool& woke) {
  ProcFile::Buffer buffer;
  const auto sched = SchedStat::parse(thread.schedstat.read(buffer));
  woke = !thread.watch.slept_through(sched);
  // One sleeper's stat is read anyway: it has the number of threads.
  if (!woke && reported_threads_ != 0) return true;
  thread.ran_lately = !sched || sched != thread.watch.sched();
  // stat costs several times as much, and has nothing new for a thread that is still waiting for a CPU.
  if (crowded_ && !thread.ran_lately && thread.watch.stat().runnable() && reported_threads_ != 0) {
    thread.watch.observe(tick, thread.watch.stat(), sched);
    return true;
  }
  if (thread.watch.looks() > 0 && woke && !thread.ordered) {
    thread.stat.keep_open();
    thread.syscall.keep_open();
  }
  const auto stat = TaskStat::parse(thread.stat.read(buffer));
  if (stat && thread.watch.tid() == pid_) leader_gone_ = stat->dead();
  if (!stat || stat->dead()) return false;

  const TaskStat& before = thread.watch.stat();
  if (stat->page_faults != before.page_faults || stat->virtual_size != before.virtual_size) memory_.note_change();
  const bool new_program = stat->start_stack != start_stack_ && stat->start_stack != 0 && start_stack_ != 0;
  if (stat->start_stack != 0) start_stack_ = stat->start_stack;
  if (new_program) refresh_memory(thread.watch.tid(), true);
  highest_priority_ = std::max(highest_priority_, stat->real_time_priority);
  note_real_time(queue_, before, *stat);
  reported_threads_ = stat->threads;
  const Nanos used = thread.watch.observe(tick, *stat, sched);
  if (is_chosen(options_.threads, thread.watch.tid(), stat->name)) queue_.add_cpu_time(used);
  return true;
}

void LocalProcess::look(const Tick& tick, std::vector<StopOrder>& orders) {
  const size_t parked = std::exchange(parked_, 0);
  crowded_ = std::exchange(runnable_, 0) > kCrowd;
  reported_threads_ = 0;
  for (auto at = threads_.begin(); at != threads_.end();) {
    const Thread& thread = at->second;
    if (thread->watch.is_due(tick, options_.once ? 0 : parked) && !look_at(tick, thread, orders)) {
      note_thread_end(queue_, thread->watch);
      at = threads_.erase(at);
      continue;
    }
    parked_ += thread->watch.parked(tick) ? 1 : 0;
    runnable_ += thread->watch.stat().runnable() ? 1 : 0;
    ++at;
  }
  if (!threads_.empty() && reported_threads_ == threads_.size() + (leader_gone_ ? 1 : 0)) return;
  for (const Thread& thread : find_new_threads(false)) {
    thread->watch.is_due(tick, 0);
    if (!look_at(tick, thread, orders)) threads_.erase(thread->watch.tid());
  }
  if (threads_.empty()) check_alive();
}

void LocalProcess::check_alive() {
  const auto stat = process_stat(pid_);
  ended_ |= has_ended(pid_, stat);
  if (ended_ && stat && !wait_status_) wait_status_ = stat->wait_status;
}

bool LocalProcess::look_at(const Tick& tick, const Thread& thread, std::vector<StopOrder>& orders) {
  ThreadWatch& watch = thread->watch;
  bool woke = false;
  if (!observe(tick, *thread, woke)) return false;
  const Nanos span = watch.take_span();
  if (!is_chosen(options_.threads, watch.tid(), watch.stat().name)) return true;
  if (thread->ordered) {
    thread->time_while_ordered += span;
    if (watch.stat().state == 'D') thread->blocked_while_ordered = true;
    return true;
  }
  // A program that has just started maps its libraries, and no stack is whole without them.
  if (woke || options_.wall) refresh_memory(watch.tid(), watch.is_main() && watch.looks() < kYoung);
  if (layout_ == nullptr) return true;
  if (!watch.stat().runnable()) {
    look_at_sleeper(tick, thread, span, woke, orders);
  } else if (thread->write_site && !thread->writes_done.empty() && writes_done(*thread) == thread->writes_done) {
    put_in_write(*thread, tick, span);
  } else {
    thread->writes_done.clear();
    orders.push_back(order_for(tick, thread, span));
  }
  return true;
}

void LocalProcess::look_at_sleeper(const Tick& tick, const Thread& thread, Nanos span, bool woke,
                                   std::vector<StopOrder>& orders) {
  ThreadWatch& watch = thread->watch;
  const bool known = !woke && watch.looks() > 2;
  if (known && !options_.wall) return;
  ProcFile::Buffer buffer;
  const auto sleep = known && watch.can_reuse(std::nullopt) ? std::nullopt : Sleep::parse(thread->syscall.read(buffer));
  const bool writing = sleep && is_write(*arch(), *sleep);
  if (writing) {
    thread->writes_in_bulk = true;
    thread->write_site = sleep;
    // The kernel counts only write() and writev(), so only for them does an unchanged count mean the same call.
    const bool counted =
        sleep->syscall == arch()->syscalls.writing[0] || sleep->syscall == arch()->syscalls.gathering[0];
    thread->writes_done = counted ? writes_done(*thread) : "";
  }
  if (!options_.wall) {
    // It may be running again when the stopper gets there. Without this, the start of each burst would be missed.
    if (watch.busy() && !watch.stat().job_stopped() && !writing) orders.push_back(order_for(tick, thread, span));
    return;
  }

  Snapshot snapshot = watch.snapshot(tick, span, false);
  snapshot.reused = watch.can_reuse(sleep);
  const auto file = sleep && is_read(*arch(), *sleep)
                        ? read_link(fmt::format("/proc/{}/fd/{}", watch.tid(), sleep->arguments[0]))
                        : "";
  const bool may_stop = sleep && (watch.stat().job_stopped() ||
                                  (watch.stat().state == 'S' && sleep_survives_stop(*arch(), *sleep, file)));
  if (snapshot.reused) {
    queue_.put(std::move(snapshot));
  } else if (!sleep) {
    orders.push_back(order_for(tick, thread, span));  // It has just woken.
  } else if (may_stop &&
             (options_.once || arch()->link != kNoRegister || queue_.hints().of(watch.tid()).needs_registers)) {
    orders.push_back(order_for(tick, thread, span));
    orders.back().even_if_asleep = true;
    orders.back().snapshot.running = false;
    watch.remember_sleep(sleep, true);
  } else {
    peek(*thread, *sleep, std::move(snapshot));
    if (SchedStat::parse(thread->schedstat.read(buffer)) == watch.sched()) watch.remember_sleep(sleep, false);
  }
}

StackPlan LocalProcess::plan_for(const LocalThread& thread) const {
  return {memory_.map(), thread.watch.tid() == pid_ ? start_stack_ : 0, arch()->red_zone,
          queue_.hints().of(thread.watch.tid())};
}

StopOrder LocalProcess::order_for(const Tick& tick, const Thread& thread, Nanos span) {
  constexpr double kUncontended = 0.9;
  const ThreadWatch& watch = thread->watch;
  // A new thread has a new stack.
  if (watch.looks() == 1) refresh_memory(watch.tid(), true);
  thread->watch.forget_sleep();
  const bool may_be_writing = thread->writes_in_bulk || watch.looks() < kYoung;
  may_be_writing && !crowded_ && watch.looks() > 2 ? thread->kernel_stack.keep_open() : thread->kernel_stack.close();
  thread->ordered = true;
  thread->blocked_while_ordered = false;
  thread->time_while_ordered = 0;
  StopOrder order;
  order.thread = thread;
  order.layout = layout_;
  order.plan = plan_for(*thread);
  order.snapshot = watch.snapshot(tick, span, true);
  order.span = span;
  order.cpu = watch.stat().cpu;
  order.last_sp = thread->last_sp;
  order.ran_lately = thread->ran_lately;
  order.sched = watch.sched();
  order.only_if_on_cpu = !options_.wall && (watch.served() < kUncontended || watch.looks() < kYoung);
  order.check_for_write = may_be_writing;
  return order;
}

void LocalProcess::peek(LocalThread& thread, const Sleep& sleep, Snapshot snapshot) {
  if (plan_for(thread).mapping_of(sleep.sp).empty()) refresh_memory(thread.watch.tid(), true);
  thread.watch.forget_sleep();
  snapshot.arch = arch();
  snapshot.map = memory_.map();
  snapshot.registers = registers_of(*arch(), sleep);
  snapshot.memory = copy_memory(thread.watch.tid(), plan_for(thread).ranges(sleep.sp));
  queue_.put(std::move(snapshot));
}

void LocalProcess::put_in_write(LocalThread& thread, const Tick& tick, Nanos span) {
  if (!thread.write_site) return queue_.count(fact::kLost);
  const auto running = static_cast<Nanos>(static_cast<double>(span) * thread.watch.served());
  peek(thread, *thread.write_site,
       thread.watch.snapshot(tick, options_.wall ? span : thread.watch.cpu_weight(running), true));
}

void LocalProcess::count_harm(const StopOrder& order) {
  if (order.mended) queue_.count(fact::kRestarted);
  if (order.interrupted) queue_.count(fact::kInterrupted);
  if (!order.partly_written) return;
  // A descriptor that does not block writes partly without our help.
  const Bytes info = read_file(fmt::format("/proc/{}/fdinfo/{}", pid_, *order.partly_written)).value_or("");
  if ((parse_integer(proc_field(info, "flags"), 8).value_or(O_NONBLOCK) & O_NONBLOCK) != 0) return;
  queue_.count(fact::kShortWrites);
  order.thread->writes_in_bulk = true;
}

void LocalProcess::check_refusal(const StopOrder& order) {
  // Another pmp has a thread until that gets a CPU on which to stop, and at a high rate that is many ticks.
  constexpr int kMaxInARow = 20;
  constexpr Nanos kPatience = kSecond;
  const int tid = order.thread->watch.tid();
  ProcFile::Buffer buffer;
  const auto stat = TaskStat::parse(order.thread->stat.read(buffer));
  // The kernel also refuses a thread that is ending. And after an exec, a stopper may have this one under its old id.
  if (!stat || stat->dead() || is_ours(tid)) return;
  queue_.count(fact::kLost);
  if (refusals_++ == 0) refused_since_ = now();
  if (options_.once || (refusals_ >= kMaxInARow && now() - refused_since_ > kPatience))
    throw Error(explain_refusal(pid_, tid));
}

void LocalProcess::finish(StopOrder& order) {
  LocalThread& thread = *order.thread;
  Snapshot& snapshot = order.snapshot;
  thread.ordered = false;
  if (order.wait_status && thread.watch.tid() == pid_) wait_status_ = order.wait_status;
  if (order.outcome == Outcome::refused) return check_refusal(order);
  if (order.outcome == Outcome::in_write) return put_in_write(thread, snapshot.tick, order.span);
  if (order.outcome == Outcome::not_running && options_.wall) {
    ProcFile::Buffer buffer;  // It fell asleep just before the stop.
    const auto sleep = Sleep::parse(thread.syscall.read(buffer));
    return sleep ? peek(thread, *sleep, thread.watch.snapshot(snapshot.tick, order.span, false))
                 : queue_.count(fact::kLost);
  }
  if (snapshot.hold > 0) queue_.put(thread.watch.hold(StopCause::sample, snapshot.hold, snapshot.tick.time));
  thread.watch.excuse_wait(snapshot.hold);
  // In a crowd, the end of the run can come before the thread's turn on a CPU.
  if (order.outcome == Outcome::given_up && crowded_) queue_.count(fact::kLost);
  if (order.outcome != Outcome::sampled) return;

  refusals_ = 0;
  count_harm(order);
  thread.stops_since_syscall = order.at_syscall ? 0 : thread.stops_since_syscall + 1;
  thread.last_sp = snapshot.registers.value[order.layout->arch().sp];
  const double on_cpu = order.only_if_on_cpu && order.sched ? 1 : thread.watch.served();
  snapshot.weight = options_.wall
                        ? order.span + thread.time_while_ordered
                        : thread.watch.cpu_weight(static_cast<Nanos>(static_cast<double>(order.span) * on_cpu));
  snapshot.arch = &order.layout->arch();
  snapshot.map = order.plan.map;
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

void LocalProcess::flush(const Tick& tick) {
  for (const auto& [tid, thread] : threads_) {
    Snapshot snapshot = thread->watch.snapshot(tick, thread->watch.take_span(), false);
    snapshot.reused = true;
    if (options_.wall && snapshot.weight > 0 && thread->watch.can_reuse(std::nullopt)) queue_.put(std::move(snapshot));
  }
}

}  // namespace pmp
