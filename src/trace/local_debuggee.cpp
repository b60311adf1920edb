#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <set>

#include "base/error.h"
#include "linux/syscall_harm.h"
#include "ptrace/access.h"
#include "trace/debuggee.h"

namespace pmp {
namespace {

constexpr long kTraceOptions = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;

Bytes thread_file(int tid, std::string_view name) {
  return read_file(fmt::format("/proc/{0}/task/{0}/{1}", tid, name)).value_or("");
}

/// `states` are letters of proc(5). A thread that is gone is in X.
bool is_in_state(int tid, std::string_view states) {
  const auto stat = TaskStat::parse(thread_file(tid, "stat"));
  return states.find(stat ? stat->state : 'X') != std::string_view::npos;
}

/// 0 if the thread is gone.
int process_of(int tid) { return parse_integer<int>(proc_field(thread_file(tid, "status"), "Tgid")).value_or(0); }

/// A stop can come between a breakpoint and the report of its signal.
bool has_trap_pending(int tid) {
  const Bytes status = thread_file(tid, "status");
  const auto mask = [&](std::string_view field) { return parse_integer(proc_field(status, field), 16).value_or(0); };
  return (mask("SigPnd") & ~mask("SigBlk") & (1U << (SIGTRAP - 1) | 1U << (SIGILL - 1))) != 0;
}

class LocalDebuggee final : public Debuggee {
 public:
  explicit LocalDebuggee(int pid) : pid_(check_access(pid)) {
    seize_new_threads();
    if (threads_.empty()) throw Error(explain_refusal(pid_, pid_));
    if (const std::string refusal = read_arch(); !refusal.empty()) throw Error(refusal);
  }

  explicit LocalDebuggee(const Launch& launch) : program_(launch.command[0]) {
    std::vector<char*> words;
    words.reserve(launch.command.size() + 1);
    for (const std::string& word : launch.command) words.push_back(const_cast<char*>(word.c_str()));
    words.push_back(nullptr);
    // The child waits for a byte, which says that it is traced. If its exec fails, it sends back why.
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (pid_ = fork()) < 0)
      fail("cannot start {}: {}; end some processes and try again", program_, errno_text(errno));
    if (pid_ == 0) {
      close(ends[0]);
      char byte = 0;
      if (::read(ends[1], &byte, 1) != 1) _exit(127);
      if (launch.divert_output) dup2(STDERR_FILENO, STDOUT_FILENO);
      if (launch.keep) setsid();
      sigprocmask(SIG_SETMASK, &launch.signal_mask, nullptr);
      execvp(words[0], words.data());
      byte = static_cast<char>(errno);
      _exit(::write(ends[1], &byte, 1) == 1 ? 127 : 126);
    }
    close(ends[1]);
    launching_ = Fd(ends[0]);
    if (ptrace(PTRACE_SEIZE, pid_, nullptr, kTraceOptions) != 0) throw Error(explain_refusal(pid_, pid_));
    threads_[pid_] = pid_;
    launching_.write_all("!");
  }

  int pid() const override { return pid_; }
  const Arch& arch() const override { return layout_->arch(); }

  std::optional<TraceEvent> next(Nanos deadline) override {
    if (statuses_.empty()) collect(deadline);
    while (!statuses_.empty()) {
      current_ = statuses_.front();
      statuses_.pop_front();
      if (auto event = interpret()) return event;
    }
    if (!detaching_ || !owing_.empty() || newborn_.empty()) return std::nullopt;
    // Its parent was killed before it could report it.
    current_ = {};
    return TraceEvent{TraceEvent::Kind::child, {pid_, pid_}, now(), {}, 0, *newborn_.begin()};
  }

  void resume(const Registers* registers, bool deliver) override {
    if (current_.tid == 0) return;
    if (registers != nullptr && change_registers(*layout_, *registers, block_)) store_registers();
    go_on(current_.tid, deliver ? WSTOPSIG(current_.status) : 0);
  }

  void resume_child(int child, bool follow) override {
    if (newborn_.erase(child) == 0) return;
    if (follow) {
      threads_[child] = child;
      return go_on(child, 0);
    }
    memories_.erase(child);
    ptrace(PTRACE_DETACH, child, nullptr, nullptr);
  }

  bool follows(int child) const override { return threads_.contains(child); }

  std::vector<Bytes> read(int process, const std::vector<Range>& ranges) override {
    std::vector<Bytes> contents;
    contents.reserve(ranges.size());
    for (const Range& range : ranges) contents.push_back(memory_of(process).read_at(range.start, range.size()));
    return contents;
  }

  bool write(int process, const std::vector<std::pair<Address, Bytes>>& changes) override {
    bool all = true;
    for (const auto& [address, bytes] : changes) {
      all &= pwrite(memory_of(process).get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
             static_cast<ssize_t>(bytes.size());
    }
    return all;
  }

  Bytes proc_file(int tid, std::string_view name) override {
    return thread_file(tid == 0 ? live_thread(pid_) : tid, name);
  }
  std::string program_path() override { return read_link(fmt::format("/proc/{}/exe", live_thread(pid_))); }
  Fd fetch(const CodeFile& file, const std::string& /*build_id*/) override {
    return Fd::open(fmt::format("/proc/{}/{}", live_thread(pid_), file.executable ? "exe" : "root" + file.path));
  }

  bool settled() override {
    // One that sleeps uninterruptibly may never stop, and is neither in a fork nor at a breakpoint for that long.
    if (now() > patient_until_) std::erase_if(owing_, [](int tid) { return !is_in_state(tid, "Rt"); });
    if (launching_ || !owing_.empty() || !statuses_.empty()) return false;
    return detaching_ ? newborn_.empty() : !program_.empty() || !seize_new_threads();
  }

  void begin_detach() override {
    detaching_ = true;
    for (const auto& [tid, process] : threads_) interrupt_unless_asleep(tid);
  }

  void cancel_launch() override {
    if (!program_.empty() && !wait_status) kill(pid_, SIGKILL);
  }

  void detach() override { memories_.clear(); }

 private:
  struct Status {
    int tid = 0;
    int status = 0;
    Nanos at = 0;
  };

  int live_thread(int process) const {
    for (const auto& [tid, owner] : threads_) {
      if (owner == process && !is_in_state(tid, "ZX")) return tid;
    }
    return process;
  }

  const Fd& memory_of(int process) {
    Fd& memory = memories_[process];
    if (!memory) memory = Fd(open(fmt::format("/proc/{}/mem", live_thread(process)).c_str(), O_RDWR | O_CLOEXEC));
    return memory;
  }

  /// Says why not, if it can't.
  std::string read_arch() {
    const Arch* arch =
        arch_for_elf(Fd::open(fmt::format("/proc/{}/exe", live_thread(pid_))).read_at(0, sizeof(Elf64_Ehdr)));
    if (arch == nullptr)
      return fmt::format("cannot read which CPU process {} is built for; check that its program can be read", pid_);
    layout_.emplace(*arch, arch->ptrace_registers);
    return "";
  }

  /// A thread in an interruptible sleep is neither making another nor on its way from a breakpoint, and a stop could
  /// break its call.
  void interrupt_unless_asleep(int tid) {
    patient_until_ = now() + kSecond;
    if (!is_in_state(tid, "SZX") && ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0) owing_.insert(tid);
  }

  /// A clone that began before its thread was seized makes a thread that is not traced, and would die at the first
  /// breakpoint. So this is repeated, after the seized threads have left the kernel, until it finds none.
  bool seize_new_threads() {
    bool found = false;
    for (const int tid : numbered_entries(fmt::format("/proc/{}/task", pid_))) {
      if (threads_.contains(tid)) continue;
      if (ptrace(PTRACE_SEIZE, tid, nullptr, kTraceOptions) != 0) {
        const auto tracer = parse_integer<int>(proc_field(thread_file(tid, "status"), "TracerPid"));
        if (!tracer || tracer == gettid() || is_in_state(tid, "ZX")) continue;
        throw Error(explain_refusal(pid_, tid));
      }
      threads_[tid] = pid_;
      interrupt_unless_asleep(tid);
      found = true;
    }
    return found;
  }

  /// Takes all that is ready. Taking one at a time would favour the threads that the kernel lists first.
  void collect(Nanos deadline) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    for (;;) {
      int status = 0;
      for (int tid = 0; (tid = waitpid(-1, &status, __WALL | __WNOTHREAD | WNOHANG)) > 0;)
        statuses_.push_back({tid, status, now()});
      const Nanos left = deadline - now();
      if (!statuses_.empty() || left <= 0) return;
      const timespec patience = to_timespec(left);
      sigtimedwait(&children, nullptr, &patience);
    }
  }

  void go_on(int tid, int signal) {
    const auto data = static_cast<long>(signal);
    if (detaching_ && has_trap_pending(tid)) {
      owing_.insert(tid);
      ptrace(PTRACE_CONT, tid, nullptr, data);
    } else if (ptrace(detaching_ ? PTRACE_DETACH : PTRACE_CONT, tid, nullptr, data) == 0 && detaching_) {
      threads_.erase(tid);
    }
  }

  bool load_registers() {
    constexpr size_t kLargestRegisterSet = 512;
    block_.resize(kLargestRegisterSet);
    iovec wanted{block_.data(), block_.size()};
    if (!layout_ || ptrace(PTRACE_GETREGSET, current_.tid, NT_PRSTATUS, &wanted) != 0) return false;
    block_.resize(wanted.iov_len);
    return true;
  }

  void store_registers() {
    iovec changed{block_.data(), block_.size()};
    ptrace(PTRACE_SETREGSET, current_.tid, NT_PRSTATUS, &changed);
  }

  std::optional<TraceEvent> interpret() {
    const auto [tid, status, at] = current_;
    const bool owed = owing_.erase(tid) != 0;
    if (!WIFSTOPPED(status)) return note_end(), std::nullopt;
    if (!threads_.contains(tid)) {
      // A new thread or process can stop before its maker says so.
      const int process = process_of(tid);
      if (process == tid) return newborn_.insert(tid), std::nullopt;
      threads_[tid] = process;
    }
    TraceEvent event{TraceEvent::Kind::exec, {threads_[tid], tid}, at};
    switch (status >> 16) {
      case 0: return signal_event(event);
      case PTRACE_EVENT_EXEC: return exec_event(event);
      case PTRACE_EVENT_STOP: leave_stop(owed); return std::nullopt;
      default: return clone_event(event);
    }
  }

  void note_end() {
    threads_.erase(current_.tid);
    newborn_.erase(current_.tid);
    memories_.erase(current_.tid);
    if (current_.tid != pid_) return;
    wait_status = current_.status;
    if (!launching_) return;
    const Bytes code = std::exchange(launching_, Fd()).read_rest(1).value_or("");
    if (code.empty()) fail("{} {} before it began; try again", program_, describe_wait_status(current_.status));
    fail(
        "cannot run {}: {}; check that it is an executable program for this CPU, and write ./NAME for one in this "
        "directory",
        program_, errno_text(code[0]));
  }

  void leave_stop(bool asked_for) {
    const int tid = current_.tid;
    if (WSTOPSIG(current_.status) != SIGTRAP && !detaching_) {
      ptrace(PTRACE_LISTEN, tid, nullptr, nullptr);  // A job stop, which lasts until SIGCONT.
      return;
    }
    if (asked_for && WSTOPSIG(current_.status) == SIGTRAP && load_registers()) {
      StoppedCall call(*layout_, block_);
      if (call.interrupted() && call.reissue(thread_file(tid, "syscall"), thread_file(tid, "status")))
        store_registers();
    }
    go_on(tid, 0);
    note_stop(!asked_for ? StopCause::signal : detaching_ ? StopCause::detach : StopCause::attach, tid, current_.at);
  }

  std::optional<TraceEvent> signal_event(TraceEvent event) {
    const int signal = WSTOPSIG(current_.status);
    siginfo_t info{};
    const bool from_the_cpu =
        (signal == SIGTRAP || signal == SIGILL || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE) &&
        ptrace(PTRACE_GETSIGINFO, current_.tid, nullptr, &info) == 0 && info.si_code > 0;
    const auto registers = from_the_cpu && load_registers() ? layout_->decode(block_) : std::nullopt;
    if (!registers || (signal == SIGTRAP && info.si_code != (arch().is_x86() ? int{SI_KERNEL} : int{TRAP_BRKPT}))) {
      go_on(current_.tid, signal);
      note_stop(StopCause::signal, current_.tid, current_.at);
      return std::nullopt;
    }
    event.registers = *registers;
    event.kind = signal == SIGTRAP  ? TraceEvent::Kind::breakpoint
                 : signal == SIGILL ? TraceEvent::Kind::illegal
                                    : TraceEvent::Kind::fault;
    if (signal == SIGTRAP && arch().is_x86()) {
      --event.registers.pc;  // int3 leaves it behind itself.
      const Bytes top = memory_of(event.thread.pid).read_at(registers->value[arch().sp], arch().word_size);
      event.top_of_stack = load_number(top.data(), top.size());
    }
    return event;
  }

  std::optional<TraceEvent> exec_event(TraceEvent event) {
    const int process = current_.tid;
    std::erase_if(owing_, [&](int tid) { return threads_.contains(tid) && threads_[tid] == process; });
    std::erase_if(threads_, [&](const auto& thread) { return thread.second == process; });
    memories_.erase(process);
    if (process != pid_) {
      ptrace(PTRACE_DETACH, process, nullptr, nullptr);
      return std::nullopt;
    }
    threads_[pid_] = pid_;
    launching_ = Fd();
    event.refusal = read_arch();
    return event;
  }

  std::optional<TraceEvent> clone_event(TraceEvent event) {
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, current_.tid, nullptr, &message);
    const auto made = static_cast<int>(message);
    const int process = made == 0 ? 0 : process_of(made);
    if (process == made && made != 0 && await_birth(made)) {
      event.kind = TraceEvent::Kind::child;
      event.child = made;
      return event;
    }
    if (process != made && process != 0) threads_[made] = process;
    go_on(current_.tid, 0);
    note_stop(StopCause::signal, current_.tid, current_.at);
    return std::nullopt;
  }

  bool await_birth(int child) {
    if (newborn_.contains(child)) return true;
    const auto queued =
        std::find_if(statuses_.begin(), statuses_.end(), [&](const Status& each) { return each.tid == child; });
    int status = 0;
    if (queued != statuses_.end()) {
      status = queued->status;
      statuses_.erase(queued);
    } else if (waitpid(child, &status, __WALL | __WNOTHREAD) != child) {
      return false;
    }
    return WIFSTOPPED(status) && newborn_.insert(child).second;
  }

  int pid_ = 0;
  std::string program_;  ///< If pmp has started it.
  Fd launching_;
  std::optional<RegisterLayout> layout_;
  std::map<int, int> threads_;  ///< With their processes.
  std::map<int, Fd> memories_;
  std::set<int> newborn_;
  std::set<int> owing_;  ///< Threads whose next stop we wait for.
  Nanos patient_until_ = kNever;
  bool detaching_ = false;
  std::deque<Status> statuses_;
  Status current_;
  Bytes block_;
};

}  // namespace

std::unique_ptr<Debuggee> launch_debuggee(const Launch& launch) { return std::make_unique<LocalDebuggee>(launch); }
std::unique_ptr<Debuggee> attach_debuggee(int pid) { return std::make_unique<LocalDebuggee>(pid); }

}  // namespace pmp
