#include "capture/local/stop_job.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "capture/local/scheduling.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

using Outcome = StopOrder::Outcome;

/// A stop that takes longer than this was waiting for something else than us.
constexpr Nanos kPrompt = 150 * kMicrosecond;

/// Collects a traced thread that has ended, which passes the news on to its real parent.
int reap(int tid) {
  int status = 0;
  waitpid(tid, &status, __WALL | __WNOTHREAD);
  return status;
}

/// Lets a stopped thread go, on every path, with the signal that it was about to get.
class HeldThread {
 public:
  HeldThread(const siginfo_t& stop, StopOrder& order)
      : tid_(stop.si_pid), signal_(stop.si_status >> 8 != 0 ? 0 : stop.si_status), order_(order) {}
  HeldThread(const HeldThread&) = delete;
  HeldThread& operator=(const HeldThread&) = delete;
  ~HeldThread() {
    // It fails only for a thread that is being killed, whose parent can't see its end until we have.
    if (ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal_)) != 0) order_.wait_status = reap(tid_);
  }

 private:
  int tid_;
  int signal_;
  StopOrder& order_;
};

bool is_running(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  const std::string_view state = thread.syscall.read(buffer);
  if (!state.empty()) return state.starts_with("running");
  const auto stat = TaskStat::parse(thread.stat.read(buffer));
  return stat && stat->runnable();
}

/// Only root may see a kernel stack, and only of a thread that is off its CPU, as ours is now.
bool is_in_write(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  const std::string_view frames = thread.kernel_stack.read(buffer);
  return contains(frames, "pipe_write") || contains(frames, "sock_write") || contains(frames, "sys_send") ||
         contains(frames, "tty_write");
}

std::optional<SchedStat> read_sched(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  return SchedStat::parse(thread.schedstat.read(buffer));
}

bool seize(StopOrder& order) {
  const LocalThread& thread = *order.thread;
  if (!order.even_if_asleep && !is_running(thread)) return false;
  if (order.check_for_write && is_in_write(thread)) {
    order.outcome = Outcome::in_write;
    return false;
  }
  if (ptrace(PTRACE_SEIZE, thread.watch.tid(), nullptr, nullptr) != 0) {
    order.outcome = errno == ESRCH ? Outcome::gone : Outcome::refused;
    return false;
  }
  order.outcome = Outcome::gone;
  return true;
}

void mend(StopOrder& order, int tid, Bytes& block) {
  StoppedCall call(*order.layout, block);
  order.at_syscall = call.possible();
  const auto read = [tid](Range range) { return std::move(copy_memory(tid, {range})[0].bytes); };
  if (call.wrote_partly() || call.gathered_partly(read)) order.partly_written = call.descriptor();
  if (!call.interrupted()) return;
  const auto proc_file = [&](std::string_view name) {
    return call.needs_proc_files() ? read_file(fmt::format("/proc/{}/{}", tid, name)).value_or("") : "";
  };
  iovec registers{block.data(), block.size()};
  order.mended = call.reissue(proc_file("syscall"), proc_file("status")) &&
                 ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers) == 0;
  order.interrupted = !order.mended;
}

void serve(StopOrder& order, const siginfo_t& stop, Bytes& block) {
  const HeldThread held(stop, order);
  iovec wanted{block.data(), block.size()};
  if (stop.si_pid != order.thread->watch.tid() || ptrace(PTRACE_GETREGSET, stop.si_pid, NT_PRSTATUS, &wanted) != 0)
    return;
  block.resize(wanted.iov_len);
  // The size tells a 32-bit process from a 64-bit one, and it differs from ours after an exec of the other kind.
  constexpr size_t kLargest32BitSet = 128;
  const Arch& arch = order.layout->arch();
  const auto registers = order.layout->decode(block);
  if (!registers || (block.size() <= kLargest32BitSet) != (arch.word_size == 4)) return;
  order.snapshot.registers = *registers;
  order.snapshot.memory = copy_memory(stop.si_pid, order.plan.ranges(registers->value[arch.sp]));
  order.outcome = Outcome::sampled;
  if (stop.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP)) mend(order, stop.si_pid, block);
}

/// The time in which a thread that stopped late could have run but for us.
Nanos late_hold(const StopOrder& order, Nanos elapsed, Nanos serving) {
  const auto sched = read_sched(*order.thread);
  if (order.thread->blocked_while_ordered) return serving;
  return sched && order.sched ? std::max(elapsed - (sched->waited - order.sched->waited), serving) : elapsed;
}

/// Sleeps on this CPU, and gives the time at which its timer took it back from whatever ran meanwhile.
Nanos sleep_here(StopJob& job, Nanos arrived) {
  const Nanos leaving = now();
  job.overhead += leaving - arrived;
  const timespec alarm = to_timespec(leaving + job.delay);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &alarm, nullptr);
  const Nanos back = now();
  job.overhead += switching_cost(back - leaving - job.delay);
  return back;
}

/// Since the last call, or else the last look. Having taken the CPU, we have brought its threads' times up to date.
bool has_run(StopOrder& order) {
  const auto sched = read_sched(*order.thread);
  return std::exchange(order.sched, sched) != sched;
}

/// Lets a timer on this CPU pick the moment, which it gives, and marks the threads that were waiting for the CPU then.
Nanos pick_moment(StopJob& job, Nanos arrived) {
  job.delay = settling_time(job.delay, arrived - job.issued_at);
  // Of a crowd, the one that has the CPU is as a rule among those that had it lately.
  const bool crowd = job.orders.size() > kCrowd;
  for (bool again = false;; again = true) {
    std::vector<StopOrder*> watched;
    for (StopOrder& order : job.orders) {
      order.waiting_for_cpu = order.only_if_on_cpu && order.sched;
      if (!order.waiting_for_cpu || (crowd && !again && !order.ran_lately)) continue;
      if (has_run(order) || !again) watched.push_back(&order);
    }
    if (again && watched.empty()) return arrived;
    arrived = sleep_here(job, arrived);
    bool found = false;
    for (StopOrder* order : watched) {
      order->waiting_for_cpu = !has_run(*order);
      found |= !order->waiting_for_cpu;
    }
    if (found || again || !crowd) return arrived;
  }
}

Bytes empty_registers() {
  constexpr size_t kLargestRegisterSet = 512;
  return Bytes(kLargestRegisterSet, '\0');
}

/// Goes through a stop's work while the thread still runs on another CPU. With cold caches it takes twice as long.
void rehearse(StopOrder& order) {
  Bytes block = empty_registers();
  order.layout->decode(block);
  StoppedCall(*order.layout, block).interrupted();
  if (order.last_sp != 0) copy_memory(order.thread->watch.tid(), order.plan.ranges(order.last_sp));
  if (order.check_for_write) is_in_write(*order.thread);
  if (order.only_if_on_cpu) has_run(order);
  is_running(*order.thread);
}

void interrupt(const LocalThread& thread) {
  // Seizing waits for an exec to finish, after which the thread has the id of its process.
  if (ptrace(PTRACE_INTERRUPT, thread.watch.tid(), nullptr, nullptr) != 0)
    ptrace(PTRACE_INTERRUPT, thread.pid, nullptr, nullptr);
}

/// Serves the stop of a thread that has been interrupted, and has been held since `start`.
void copy_when_stopped(StopOrder& order, Nanos start, bool elsewhere, const std::atomic<bool>& cancelled) {
  Bytes block = empty_registers();
  const Nanos interrupted = now();
  // WNOWAIT leaves a signal with the kernel, which then delivers it even if we are killed before we detach.
  constexpr int kEvents = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
  siginfo_t stop{};
  // A thread on another CPU stops sooner than ours would wake from idle.
  for (const Nanos until = now() + kPrompt / 2; elsewhere && stop.si_pid == 0 && now() < until;) {
    if (waitid(P_ALL, 0, &stop, kEvents | WNOHANG) != 0) break;
  }
  while (stop.si_pid == 0 && waitid(P_ALL, 0, &stop, kEvents) != 0) {
    if (errno != EINTR) return;
    if (!cancelled) continue;
    order.outcome = Outcome::given_up;
    return;
  }
  const Nanos noticed = now();
  if (stop.si_code != CLD_TRAPPED && stop.si_code != CLD_STOPPED) {
    order.wait_status = reap(stop.si_pid);
    return;
  }
  serve(order, stop, block);
  const Nanos end = now();
  // The news of its release takes about as long to reach another CPU as that of its stop took to come from there.
  const Nanos way_back = elsewhere ? switching_cost(noticed - interrupted) / 2 : 0;
  order.snapshot.hold =
      noticed - interrupted < kPrompt ? end - start + way_back : late_hold(order, end - start, end - noticed);
}

void stop_from_afar(StopJob& job, StopOrder& order, const std::atomic<bool>& cancelled) {
  rehearse(order);
  const auto preempted = job.preemptor ? job.preemptor->take_cpu(job.delay, job.next_alarm) : std::nullopt;
  const bool was_on_cpu = !preempted || !order.only_if_on_cpu || !order.sched || has_run(order);
  const bool seized = was_on_cpu && !cancelled && seize(order);
  const Nanos start = preempted.value_or(now());
  if (seized) interrupt(*order.thread);
  if (job.preemptor && job.preemptor->give_back()) order.snapshot.from_afar = false;
  if (seized) copy_when_stopped(order, start, true, cancelled);
}

}  // namespace

void carry_out(StopJob& job, const std::atomic<bool>& cancelled) {
  StopOrder& first = job.orders[0];
  if (job.preemptor || (job.orders.size() == 1 && first.snapshot.from_afar && !first.even_if_asleep && job.delay == 0))
    return stop_from_afar(job, first, cancelled);
  Nanos start = now();
  if (!first.snapshot.from_afar) job.overhead += switching_cost(start - job.issued_at);
  if (job.delay > 0 && !cancelled) start = pick_moment(job, start);
  // The one that is stopped may have to wait long for a CPU, and the next tick needs the others.
  std::erase_if(job.orders, [](const StopOrder& order) {
    if (order.waiting_for_cpu) order.thread->ordered = false;
    return order.waiting_for_cpu;
  });
  // Never two at once: an exec waits for us to collect the one, while seizing the other would wait for the exec.
  for (StopOrder& order : job.orders) {
    if (cancelled || !seize(order)) continue;
    interrupt(*order.thread);
    copy_when_stopped(order, start, order.snapshot.from_afar && !order.even_if_asleep, cancelled);
    start = now();
  }
}

}  // namespace pmp
