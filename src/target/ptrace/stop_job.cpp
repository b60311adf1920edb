#include "target/ptrace/stop_job.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "target/syscall_harm.h"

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
  const std::string_view frames = ProcFile(thread.pid, thread.watch.tid(), "stack").read(buffer);
  return contains(frames, "pipe_write") || contains(frames, "sock_write") || contains(frames, "sys_send") ||
         contains(frames, "tty_write");
}

std::optional<SchedStat> read_sched(const LocalThread& thread) {
  ProcFile::Buffer buffer;
  return SchedStat::parse(thread.schedstat.read(buffer));
}

bool interrupt(StopOrder& order) {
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
  // Seizing waits for an exec to finish, after which the thread has the id of its process.
  if (ptrace(PTRACE_INTERRUPT, thread.watch.tid(), nullptr, nullptr) != 0)
    ptrace(PTRACE_INTERRUPT, thread.pid, nullptr, nullptr);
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

/// What it costs a thread that we take its CPU and give it back, which our own clock can't see. The time that we
/// needed to wake is the measure of one such switch; much more than the usual was spent waiting, not switching.
Nanos switching_cost(Nanos wake_latency) { return 2 * std::min(wake_latency, 10 * kMicrosecond); }

/// Sleeps on this CPU, and gives the time at which its timer took it back from whatever ran meanwhile.
Nanos sleep_here(StopJob& job, Nanos arrived) {
  for (StopOrder& order : job.orders) {
    if (order.only_if_on_cpu) order.sched = read_sched(*order.thread);
  }
  // On a slow machine, a thread needs longer to get going again.
  job.delay += std::min(2 * (arrived - job.issued_at), 2 * kMillisecond);
  const Nanos leaving = now();
  job.overhead += leaving - arrived;
  const timespec alarm = to_timespec(leaving + job.delay);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &alarm, nullptr);
  const Nanos back = now();
  job.overhead += switching_cost(back - leaving - job.delay);
  return back;
}

void stop_and_copy(StopOrder& order, Nanos start, const std::atomic<bool>& cancelled) {
  constexpr size_t kLargestRegisterSet = 512;
  Bytes block(kLargestRegisterSet, '\0');
  if (!interrupt(order)) return;
  // WNOWAIT leaves a signal with the kernel, which then delivers it even if we are killed before we detach.
  constexpr int kEvents = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
  siginfo_t stop{};
  // A thread on another CPU stops sooner than ours would wake from idle.
  const bool elsewhere = order.snapshot.from_afar && !order.even_if_asleep;
  for (const Nanos until = now() + kPrompt / 2; elsewhere && stop.si_pid == 0 && now() < until;) {
    if (waitid(P_ALL, 0, &stop, kEvents | WNOHANG) != 0) break;
  }
  while (stop.si_pid == 0 && waitid(P_ALL, 0, &stop, kEvents) != 0) {
    if (errno != EINTR || cancelled) return;
  }
  const Nanos noticed = now();
  if (stop.si_code != CLD_TRAPPED && stop.si_code != CLD_STOPPED) {
    order.wait_status = reap(stop.si_pid);
    return;
  }
  serve(order, stop, block);
  const Nanos end = now();
  order.snapshot.hold = noticed - start < kPrompt ? end - start : late_hold(order, end - start, end - noticed);
}

}  // namespace

void carry_out(StopJob& job, const std::atomic<bool>& cancelled) {
  Nanos start = now();
  if (!job.orders[0].snapshot.from_afar) job.overhead += switching_cost(start - job.issued_at);
  if (job.delay > 0) start = sleep_here(job, start);
  // Having just taken the CPU, we have brought the run time of the thread that had it up to date.
  for (StopOrder& order : job.orders) {
    order.waiting_for_cpu = order.only_if_on_cpu && order.sched && read_sched(*order.thread) == order.sched;
  }
  // Never two at once: an exec waits for us to collect the one, while seizing the other would wait for the exec.
  for (StopOrder& order : job.orders) {
    if (order.waiting_for_cpu || cancelled) continue;
    stop_and_copy(order, start, cancelled);
    if (order.snapshot.hold > 0) start = now();
  }
}

}  // namespace pmp
