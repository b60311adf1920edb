#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <map>
#include <set>

#include "base/error.h"
#include "ptrace/access.h"
#include "ptrace/call_repair.h"
#include "ptrace/launched_program.h"
#include "ptrace/memory.h"
#include "ptrace/register_block.h"
#include "ptrace/tracee.h"
#include "trace/debuggee.h"

namespace pmp {
namespace {

/// `states` are letters of proc(5). A thread that is gone is in X.
bool is_in_state(int tid, std::string_view states) {
  const auto stat = TaskStat::parse(thread_file(tid, "stat"));
  return states.find(stat ? stat->state : 'X') != std::string_view::npos;
}

/// A stop can come between a breakpoint and the report of its signal.
bool has_trap_pending(int tid) {
  const Bytes status = thread_file(tid, "status");
  const auto mask = [&](std::string_view field) { return signal_set(status, field); };
  return (mask("SigPnd") & ~mask("SigBlk") & (1U << (SIGTRAP - 1) | 1U << (SIGILL - 1))) != 0;
}

class LocalDebuggee final : public Debuggee {
 public:
  explicit LocalDebuggee(int pid) : pid_(check_access(pid)) {
    seize_new_threads();
    if (threads_.empty()) throw Error(explain_refusal(pid_, pid_));
    if (const std::string refusal = read_arch(); !refusal.empty()) throw Error(refusal);
  }

  explicit LocalDebuggee(LaunchedProgram& program) : pid_(program.pid()), launched_(&program), before_exec_(true) {
    program.start_traced();
    threads_[pid_] = pid_;
  }

  int pid() const override { return pid_; }
  const Arch& arch() const override { return registers_->layout().arch(); }

  std::optional<TraceEvent> next(Nanos deadline) override {
    if (statuses_.empty()) collect(deadline);
    while (!statuses_.empty()) {
      current_ = statuses_.front();
      statuses_.pop_front();
      if (auto event = interpret()) return event;
    }
    if (!detaching_ || !awaited_.empty() || new_children_.empty()) return std::nullopt;
    // Its parent was killed before it could report it.
    current_ = {};
    return TraceEvent{TraceEvent::Kind::child, {pid_, pid_}, now(), {}, 0, *new_children_.begin()};
  }

  void resume(const Registers* registers, bool deliver) override {
    if (current_.tid == 0) return;
    if (registers != nullptr && change_registers(registers_->layout(), *registers, registers_->bytes()))
      registers_->store();
    go_on(current_.tid, deliver ? current_.status.signal_to_deliver() : 0);
  }

  void resume_child(int child, bool follow) override {
    if (new_children_.erase(child) == 0) return;
    if (follow) {
      threads_[child] = child;
      return go_on(child, 0);
    }
    memories_.erase(child);
    Tracee(child).detach(0);
  }

  bool follows(int child) const override { return threads_.contains(child); }

  std::vector<Bytes> read(int process, const std::vector<Range>& ranges) override {
    std::vector<Bytes> contents;
    contents.reserve(ranges.size());
    for (const Range& range : ranges) contents.push_back(memory_of(process).read(range));
    return contents;
  }

  bool write(int process, const std::vector<std::pair<Address, Bytes>>& changes) override {
    bool all = true;
    for (const auto& [address, bytes] : changes) all &= memory_of(process).write(address, bytes);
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
    // A thread in an uninterruptible sleep may never stop. After this long, it is neither forking nor at a breakpoint.
    if (now() > await_until_) std::erase_if(awaited_, [](int tid) { return !is_in_state(tid, "Rt"); });
    if (before_exec_ || !awaited_.empty() || !statuses_.empty()) return false;
    return detaching_ ? new_children_.empty() : launched_ != nullptr || !seize_new_threads();
  }

  void begin_detach() override {
    detaching_ = true;
    for (const auto& [tid, process] : threads_) interrupt_unless_asleep(tid);
  }

  void cancel_launch() override {
    if (launched_ != nullptr && !wait_status) kill(pid_, SIGKILL);
  }

  void detach() override { memories_.clear(); }

 private:
  struct Status {
    int tid = 0;
    WaitStatus status;
    Nanos at = 0;
  };

  int live_thread(int process) const {
    for (const auto& [tid, owner] : threads_) {
      if (owner == process && !is_in_state(tid, "ZX")) return tid;
    }
    return process;
  }

  const MemoryFile& memory_of(int process) {
    MemoryFile& memory = memories_[process];
    if (!memory) memory = MemoryFile(live_thread(process));
    return memory;
  }

  /// Finds out which CPU the program is for. Gives the reason if that fails.
  std::string read_arch() {
    const Arch* arch =
        arch_for_elf(Fd::open(fmt::format("/proc/{}/exe", live_thread(pid_))).read_at(0, sizeof(Elf64_Ehdr)));
    if (arch == nullptr)
      return fmt::format("cannot read which CPU process {} is built for; check that its program can be read", pid_);
    registers_.emplace(ptrace_layout(*arch));
    return "";
  }

  /// A thread in an interruptible sleep is neither making another nor on its way from a breakpoint, and a stop could
  /// break its call.
  void interrupt_unless_asleep(int tid) {
    await_until_ = now() + kSecond;
    if (!is_in_state(tid, "SZX") && Tracee(tid).interrupt()) awaited_.insert(tid);
  }

  /// A clone that began before its thread was seized makes a thread that is not traced, and would die at the first
  /// breakpoint. So this is repeated, after the seized threads have left the kernel, until it finds none.
  bool seize_new_threads() {
    bool found = false;
    for (const int tid : numbered_entries(fmt::format("/proc/{}/task", pid_))) {
      if (threads_.contains(tid)) continue;
      if (Tracee(tid).seize(Tracee::Follow::new_tasks) != Tracee::Seize::done) {
        const auto tracer = tracer_of(tid);
        if (!tracer || tracer == gettid() || is_in_state(tid, "ZX")) continue;
        throw Error(explain_refusal(pid_, tid));
      }
      threads_[tid] = pid_;
      interrupt_unless_asleep(tid);
      found = true;
    }
    return found;
  }

  /// Takes all events that are ready. Taking one at a time would favour the threads that the kernel lists first.
  void collect(Nanos deadline) {
    for (;;) {
      while (const auto event = take_event()) statuses_.push_back({event->tid, event->status, now()});
      const Nanos left = deadline - now();
      if (!statuses_.empty() || left <= 0) return;
      await_event(left);
    }
  }

  /// Resumes a thread or, at the end of the trace, detaches it.
  void go_on(int tid, int signal) {
    if (!detaching_) {
      Tracee(tid).resume(signal);
    } else if (has_trap_pending(tid)) {
      awaited_.insert(tid);
      Tracee(tid).resume(signal);
    } else if (Tracee(tid).detach(signal)) {
      threads_.erase(tid);
    }
  }

  bool load_registers() { return registers_ && registers_->load(current_.tid); }

  /// Handles the current status, unless it is one for the tracer.
  std::optional<TraceEvent> interpret() {
    const auto [tid, status, at] = current_;
    const bool awaited = awaited_.erase(tid) != 0;
    if (status.ended()) return note_end(), std::nullopt;
    if (!threads_.contains(tid)) {
      // A new thread or process can stop before its parent reports having made it.
      const int process = process_of(tid);
      if (process == tid) return new_children_.insert(tid), std::nullopt;
      threads_[tid] = process;
    }
    const TraceEvent event{TraceEvent::Kind::exec, {threads_[tid], tid}, at};
    switch (status.kind()) {
      case WaitStatus::Kind::signal: return signal_event(event);
      case WaitStatus::Kind::exec: return exec_event(event);
      case WaitStatus::Kind::new_task: return clone_event(event);
      default: leave_stop(awaited); return std::nullopt;
    }
  }

  void note_end() {
    threads_.erase(current_.tid);
    new_children_.erase(current_.tid);
    memories_.erase(current_.tid);
    ended_threads.push_back(current_.tid);
    if (current_.tid != pid_) return;
    wait_status = current_.status.raw();
    if (std::exchange(before_exec_, false)) launched_->fail_to_start(current_.status);
  }

  /// For an interrupt or a job stop.
  void leave_stop(bool asked_for) {
    const int tid = current_.tid;
    const bool job_stop = current_.status.kind() == WaitStatus::Kind::job_stop;
    if (job_stop && !detaching_) {
      Tracee(tid).await_continue();
      return;
    }
    if (asked_for && !job_stop && load_registers()) repair_call(*registers_, current_.status);
    go_on(tid, 0);
    note_stop(!asked_for ? StopCause::signal : detaching_ ? StopCause::detach : StopCause::attach, tid, current_.at);
  }

  std::optional<TraceEvent> signal_event(TraceEvent event) {
    const int signal = current_.status.signal();
    const bool may_be_fault =
        signal == SIGTRAP || signal == SIGILL || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE;
    // The code is positive only if the kernel has raised the signal, and not a process.
    const int code = may_be_fault ? Tracee(current_.tid).signal_code().value_or(0) : 0;
    const auto registers = code > 0 && load_registers() ? registers_->decode() : std::nullopt;
    if (!registers || (signal == SIGTRAP && code != arch().breakpoint.signal_code)) {
      go_on(current_.tid, signal);
      note_stop(StopCause::signal, current_.tid, current_.at);
      return std::nullopt;
    }
    event.registers = *registers;
    event.kind = signal == SIGTRAP  ? TraceEvent::Kind::breakpoint
                 : signal == SIGILL ? TraceEvent::Kind::illegal
                                    : TraceEvent::Kind::fault;
    if (signal == SIGTRAP) event.registers.pc -= arch().breakpoint.pc_advance;
    if (signal == SIGTRAP && arch().call_pushes_return_address()) {
      const Address sp = registers->value[arch().sp];
      const Bytes top = memory_of(event.thread.pid).read({sp, sp + arch().word_size});
      event.top_of_stack = arch().load(top);
    }
    return event;
  }

  std::optional<TraceEvent> exec_event(TraceEvent event) {
    const int process = current_.tid;
    std::erase_if(awaited_, [&](int tid) { return threads_.contains(tid) && threads_[tid] == process; });
    std::erase_if(threads_, [&](const auto& thread) { return thread.second == process; });
    memories_.erase(process);
    if (process != pid_) {
      Tracee(process).detach(0);
      return std::nullopt;
    }
    threads_[pid_] = pid_;
    before_exec_ = false;
    event.refusal = read_arch();
    return event;
  }

  std::optional<TraceEvent> clone_event(TraceEvent event) {
    const int made = Tracee(current_.tid).new_task();
    const int process = made == 0 ? 0 : process_of(made);
    if (process == made && made != 0 && await_first_stop(made)) {
      event.kind = TraceEvent::Kind::child;
      event.child = made;
      return event;
    }
    if (process != made && process != 0) threads_[made] = process;
    go_on(current_.tid, 0);
    note_stop(StopCause::signal, current_.tid, current_.at);
    return std::nullopt;
  }

  /// Waits for a new process's first stop. False if it has been killed before that.
  bool await_first_stop(int child) {
    if (new_children_.contains(child)) return true;
    const auto queued =
        std::find_if(statuses_.begin(), statuses_.end(), [&](const Status& each) { return each.tid == child; });
    const auto status = queued == statuses_.end() ? Tracee(child).wait() : queued->status;
    if (queued != statuses_.end()) statuses_.erase(queued);
    return status && !status->ended() && new_children_.insert(child).second;
  }

  int pid_ = 0;
  LaunchedProgram* launched_ = nullptr;  ///< Null if pmp has attached.
  bool before_exec_ = false;             ///< The launched program has not reached its first instruction.
  bool detaching_ = false;
  std::optional<RegisterBlock> registers_;  ///< Of the current status's thread. Nothing until the CPU is known.
  std::map<int, int> threads_;              ///< The process of each traced thread.
  std::map<int, MemoryFile> memories_;
  std::set<int> new_children_;  ///< Processes at their first stop, which wait for resume_child().
  std::set<int> awaited_;       ///< Threads whose next stop must be handled before settled().
  Nanos await_until_ = kNever;
  std::deque<Status> statuses_;
  Status current_;
};

}  // namespace

std::unique_ptr<Debuggee> launch_debuggee(LaunchedProgram& program) { return std::make_unique<LocalDebuggee>(program); }
std::unique_ptr<Debuggee> attach_debuggee(int pid) { return std::make_unique<LocalDebuggee>(pid); }

}  // namespace pmp
