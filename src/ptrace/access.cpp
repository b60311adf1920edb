#include "ptrace/access.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "ptrace/tracee.h"

namespace pmp {
namespace {

Bytes proc_file(int pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

int number_in(std::string_view status, std::string_view field) {
  return parse_integer<int>(cut(proc_field(status, field), '\t').first).value_or(0);
}

/// A thread of the process that has not ended; 0 if there is none.
int live_thread(int pid) {
  for (const int tid : numbered_entries(fmt::format("/proc/{}/task", pid))) {
    const auto stat = TaskStat::parse(thread_file(tid, "stat"));
    if (stat && !stat->dead()) return tid;
  }
  return 0;
}

/// Seizing does not stop a thread, and the end of the thread that seized it lets it go again.
bool can_seize(int tid) {
  bool seized = false;
  int tracer = 0;
  std::thread([&] {
    tracer = gettid();
    seized = Tracee(tid).seize() == Tracee::Seize::done;
  }).join();
  // The join returns a moment before the kernel lets go, and until then nobody else can seize it.
  for (const Nanos deadline = now() + kSecond; seized && tracer_of(tid) == tracer && now() < deadline;)
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  return seized;
}

std::vector<int> processes_with_name(const std::string& name) {
  std::vector<int> found;
  for (const int pid : numbered_entries("/proc")) {
    const bool matches = trim(proc_file(pid, "comm")) == name || has_command(proc_file(pid, "cmdline"), name);
    if (matches && pid != getpid() && !has_ended(pid, process_stat(pid))) found.push_back(pid);
  }
  return found;
}

}  // namespace

Bytes thread_file(int tid, std::string_view name) { return proc_file(tid, fmt::format("task/{}/{}", tid, name)); }

int process_of(int tid) { return number_in(thread_file(tid, "status"), "Tgid"); }

std::optional<int> tracer_of(int tid) {
  return parse_integer<int>(proc_field(thread_file(tid, "status"), "TracerPid"));
}

std::optional<TaskStat> process_stat(int pid) { return TaskStat::parse(proc_file(pid, "stat")); }

bool has_ended(int pid, const std::optional<TaskStat>& stat) {
  // The leader is a zombie also while the other threads go on, and in the middle of another thread's exec.
  return stat ? stat->state == 'Z' && stat->threads == 1 : kill(pid, 0) != 0 && errno == ESRCH;
}

int find_process(const std::string& name) {
  const std::vector<int> pids = processes_with_name(name);
  if (pids.empty()) fail("no process is named '{}'; look for it with ps, and give --pid", name);
  if (pids.size() == 1) return pids[0];
  std::vector<std::string> found(pids.size());
  std::ranges::transform(pids, found.begin(), [](int pid) { return std::to_string(pid); });
  fail("{} processes are named '{}' ({}); choose one with --pid", found.size(), name, join(found, ", "));
}

int wait_for_process(const std::string& name, const std::function<bool()>& is_cancelled) {
  constexpr Nanos kRestPerWork = 10;
  for (bool is_first = true; !is_cancelled(); is_first = false) {
    const Nanos start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    const std::vector<int> pids = processes_with_name(name);
    if (is_first && pids.size() > 1) return check_access(find_process(name));
    // Several that appear together are a program and the children that it has forked already.
    for (const int pid : pids) {
      try {
        return check_access(pid);
      } catch (const Error&) {
        if (!has_ended(pid, process_stat(pid))) throw;
      }
    }
    const Nanos rest = kRestPerWork * (read_clock(CLOCK_THREAD_CPUTIME_ID) - start);
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::clamp(rest, 2 * kMillisecond, 200 * kMillisecond)));
  }
  return 0;
}

bool may_be_traced(int pid) {
  const int tid = live_thread(pid);
  // Opening this file takes the same rights as tracing, Yama's included.
  const bool refused = tid != 0 && !Fd::open(fmt::format("/proc/{}/mem", tid)) && (errno == EACCES || errno == EPERM);
  return !refused && (tracer_of(tid).value_or(0) == 0 || is_ours(tid));
}

bool is_ours(int tid) {
  const int tracer = tracer_of(tid).value_or(0);
  return tracer != 0 && process_of(tracer) == getpid();
}

std::string explain_refusal(int pid, int tid) {
  const Bytes status = proc_file(tid, "status");
  if (const int tracer = number_in(status, "TracerPid"); tracer != 0) {
    const std::string name(trim(proc_file(tracer, "comm")));
    const char* cure = name == "gdbserver" ? "use pmp remote with its port, or end it" : "detach that first";
    return fmt::format("process {} is already traced by {} (pid {}); {}", pid, name, tracer, cure);
  }
  const std::string no_permission = fmt::format("no permission to trace process {}", pid);
  const int scope = parse_integer<int>(trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or(""))).value_or(0);
  if (scope == 3)
    return no_permission + ": Yama's ptrace_scope is 3, which forbids all tracing; reboot with a lower one";
  if (geteuid() == 0) {
    return no_permission +
           ": root lacks CAP_SYS_PTRACE here, or a filter forbids ptrace; in a container, add --cap-add=SYS_PTRACE";
  }
  if (const int owner = number_in(status, "Uid"); static_cast<uid_t>(owner) != getuid()) {
    return fmt::format("{}: it belongs to user {}; run pmp as that user, or with sudo", no_permission, owner);
  }
  if (scope > 0) {
    return fmt::format("{}: Yama's ptrace_scope is {}; use sudo, pmp run, or sysctl kernel.yama.ptrace_scope=0",
                       no_permission, scope);
  }
  return no_permission +
         ": it is privileged or not dumpable, or a container forbids ptrace; use sudo, or --cap-add=SYS_PTRACE";
}

int check_access(int pid) {
  const Bytes status = proc_file(pid, "status");
  if (status.empty()) fail("no such process: {}; look for it with ps, or give --name", pid);
  pid = number_in(status, "Tgid");
  if (pid == getpid()) fail("process {} is pmp itself; give the id of the program to profile", pid);
  if (const auto stat = process_stat(pid); stat && stat->kernel_thread) {
    fail("process {} is a kernel thread, which has no stack that pmp can read; use perf for it", pid);
  }
  // One refusal proves little: another pmp may be sampling the thread, or it may end or change its id in an exec.
  constexpr int kTries = 50;
  int refused = pid;
  for (int tries = 0; tries < kTries; ++tries) {
    if (has_ended(pid, process_stat(pid))) fail("process {} has ended already, and is a zombie; start it again", pid);
    if (const int tid = live_thread(pid); tid != 0) {
      if (can_seize(tid)) return pid;
      refused = tid;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  throw PermissionError(explain_refusal(pid, refused));
}

}  // namespace pmp
