#include "capture/gdbserver/interrupt_sampler.h"

#include <csignal>

#include "base/text.h"
#include "capture/gdbserver/remote_process.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

/// gdbserver interrupts with a SIGINT to the group whose id is the process's. This checks, while the process is held,
/// that the next one will stop it and reach nobody else.
class SigintGuard {
 public:
  explicit SigintGuard(RemoteProcess& process) : process_(process), session_(process.session()) {
    const int pid = session_.pid();
    const Bytes stat = session_.files().read_now(fmt::format("/proc/{}/stat", pid));
    const std::vector<std::string_view> fields = split(ByteView(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 2 && parse_integer<int>(fields[2]) != pid) {
      refuse("the process does not lead its group, so it would not stop", "start the program with setsid");
    }
    session_.files().open(fmt::format("/proc/{0}/task/{0}/children", pid), [this](int fd) { children_fd_ = fd; });
    session_.files().open(fmt::format("/proc/{}/status", pid), [this](int fd) { status_fd_ = fd; });
    session_.link().wait_for_replies();
    check_group();
    request();
    session_.link().wait_for_replies();
    check();
  }

  void request() {
    constexpr size_t kEnough = 4096;
    session_.files().read(children_fd_, 0, kEnough, [this](const auto& text) { children_ = text.value_or(""); });
    session_.files().read(status_fd_, 0, kEnough, [this](const auto& text) { status_ = text.value_or(""); });
  }

  /// Once the replies to request() are there.
  void check() {
    if (children_ != std::exchange(checked_children_, children_)) check_group();
    if (!blocks_sigint(status_)) return;
    for (const auto& [tid, thread] : process_.threads()) {
      const Bytes status = session_.files().read_now(fmt::format("/proc/{}/status", tid));
      if (!status.empty() && !blocks_sigint(status)) return;
    }
    refuse("every thread blocks SIGINT, as those do that wait for it and then exit", "run pmp attach on the target");
  }

 private:
  static bool blocks_sigint(std::string_view status) {
    return (parse_integer(proc_field(status, "SigBlk"), 16).value_or(0) >> (SIGINT - 1) & 1) != 0;
  }

  [[noreturn]] static void refuse(std::string_view problem, std::string_view cure) {
    fail(
        "this stub can interrupt only with a SIGINT to the process's group, and {}; use gdbserver's non-stop mode "
        "(--stop auto), or {}",
        problem, cure);
  }

  void check_group() {
    Stub& stub = session_.stub();
    std::vector<int> others = processes_in_group(stub.read_object("osdata", "procgroups"), session_.pid());
    if (others.empty()) {
      for (const std::string_view child : split(children_, ' '))
        others.push_back(parse_integer<int>(child).value_or(0));
    }
    for (const int pid : others) {
      if (pid == session_.pid()) continue;
      refuse(fmt::format("that would kill process {}, which is in it too", pid), "give that a group of its own");
    }
  }

  RemoteProcess& process_;
  Session& session_;
  int children_fd_ = HostFiles::kNone;
  int status_fd_ = HostFiles::kNone;
  Bytes children_;
  Bytes checked_children_;
  Bytes status_;
};

class InterruptSampler final : public RemoteSampler {
 public:
  InterruptSampler(AllStopSession& session, Downloader& downloader, const RemoteOptions& remote,
                   const CaptureOptions& options, CaptureQueue& queue)
      : session_(session),
        link_(session.link()),
        downloader_(downloader),
        queue_(queue),
        process_(session, options, queue),
        answers_while_running_(session.stub().has_native_signals()) {
    if (!session.stub().has_native_signals()) {
      guard_.emplace(process_);
      queue.include(fact::kRisks, Remark::stops_by_sigint);
    }
    queue.set(fact::kStopMethod, StopMethod::interrupt);
    queue.set(fact::kStopReason,
              remote.method == RemoteOptions::Method::interrupt ? Remark::as_asked : Remark::stub_stops_all_threads);
    link_.wait_for_replies();
    session_.resume(StopCause::attach);
  }

  ~InterruptSampler() override { process_.memory().release_waiting(); }

  const Arch& arch() const override { return process_.arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return process_.executable(); }
  void restart_clock() override { process_.restart_clock(); }

  void sample(const Tick& tick) override {
    if (!answers_while_running_ && !session_.halt()) return;
    process_.keep_up();
    parts_.clear();
    for (const RemoteProcess::Thread& thread : process_.due(tick, true)) {
      process_.look(tick, thread);
      parts_.push_back({thread, thread->watch.take_span()});
    }
    const int program = session_.execs();
    if (answers_while_running_) {
      link_.wait_for_replies();
      count_sleepers_and_drop_them();
      if (parts_.empty() || !session_.halt()) return;
    }
    if (program != session_.execs()) parts_.clear();
    if (guard_) guard_->request();
    for (size_t i = 0; i < parts_.size(); ++i) request_registers(i);
    link_.wait_for_replies();
    if (guard_) guard_->check();
    for (size_t i = 0; i < parts_.size(); ++i) request_stack(i);
    const Nanos hold = session_.resume(StopCause::sample);
    for (Part& part : parts_) submit(part, tick, hold);
  }

  void serve(Nanos deadline) override {
    constexpr Nanos kLongestHold = 10 * kMillisecond;
    if (answers_while_running_ || session_.wait_status()) {
      downloader_.pump(session_.stub(), session_.file_owner());
    } else if (downloader_.is_wanted() && now() > next_download_ && session_.halt()) {
      guard_->request();
      for (const Nanos end = now() + kLongestHold;
           now() < end && downloader_.pump(session_.stub(), session_.file_owner());)
        link_.wait_for_replies();
      link_.wait_for_replies();
      guard_->check();
      next_download_ = now() + 4 * session_.resume(StopCause::attach);
      queue_.include(fact::kStubNotes, Remark::downloads_hold_target);
    }
    link_.poll(deadline);
  }

  void settle() override {
    link_.wait_for_replies();
    process_.memory().release_waiting();
  }

 private:
  struct Part {
    RemoteProcess::Thread thread;
    Nanos span = 0;
    Bytes block;
    std::optional<Registers> registers;
    bool running = false;
    std::vector<MemoryCopy> memory;
  };

  /// With a look at the running process, no stop is needed while all of it sleeps.
  void count_sleepers_and_drop_them() {
    int64_t at_risk = 0;
    for (const Part& part : parts_) at_risk += part.thread->at_risk && part.thread->fragile ? 1 : 0;
    std::erase_if(parts_, [this](const Part& part) {
      return !process_.wants(*part.thread) || (!process_.options().wall && !part.thread->watch.stat().runnable());
    });
    if (at_risk > 0 && !parts_.empty()) queue_.count(fact::kInterrupted, at_risk);
  }

  void request_registers(size_t index) {
    Part& part = parts_[index];
    if (part.thread->watch.tid() == session_.stop().thread.tid && answers_while_running_) {
      part.registers = process_.description().expedited(session_.stop().expedited);
      const RegisterSet needed = arch().callee_saved & ~bit(kTrapPc);
      if (part.registers && (part.registers->known & needed) == needed) return;
    }
    const auto selected = std::make_shared<bool>();
    session_.select(part.thread->watch.tid(), [selected](const Reply& reply) { *selected = reply.ok(); });
    link_.send("g", [this, index, selected](const Reply& reply) {
      parts_[index].block = *selected ? RemoteProcess::register_block(reply) : "";
      parts_[index].registers = process_.description().layout.decode(parts_[index].block);
    });
  }

  bool was_running(Part& part) {
    const RemoteThread& thread = *part.thread;
    // The stop before has woken every sleeper, and one may not be asleep again yet.
    if (answers_while_running_) {
      return thread.watch.stat().runnable() &&
             (thread.watch.busy() || part.registers->value[arch().sp] != thread.last_sleep_sp);
    }
    if (thread.sleep && thread.sleep->syscall < 0) return true;
    constexpr int64_t kFirstRestartCode = -516;
    constexpr int64_t kLastRestartCode = -512;
    const int64_t result = arch().to_signed(part.registers->value[arch().syscall_result]);
    return thread.watch.busy() && (result < kFirstRestartCode || result > kLastRestartCode) &&
           !StoppedCall(process_.description().layout, part.block).waiting();
  }

  void request_stack(size_t index) {
    Part& part = parts_[index];
    if (!part.registers) return;
    if (!answers_while_running_) process_.count_harm(*part.thread, part.block);
    part.running = was_running(part);
    if (!process_.wants(*part.thread) || (!part.running && !process_.options().wall)) return;
    const Address sp = part.registers->value[arch().sp];
    process_.note_stack_pointer(*part.thread, sp);
    for (const Range& range : process_.stack_ranges(*part.thread, sp)) {
      session_.read_memory(range, [this, index](MemoryCopy copy) { parts_[index].memory.push_back(std::move(copy)); });
    }
  }

  void submit(Part& part, const Tick& tick, Nanos hold) {
    if (part.memory.empty()) {
      if (!part.registers && process_.wants(*part.thread)) queue_.count(fact::kLost);
      return;
    }
    Snapshot snapshot = part.thread->watch.snapshot(tick, part.span, part.running);
    snapshot.registers = *part.registers;
    snapshot.memory = std::move(part.memory);
    snapshot.hold = hold;
    process_.submit(*part.thread, std::move(snapshot), part.span);
  }

  AllStopSession& session_;
  Link& link_;
  Downloader& downloader_;
  CaptureQueue& queue_;
  RemoteProcess process_;
  bool answers_while_running_;
  std::optional<SigintGuard> guard_;
  std::vector<Part> parts_;
  Nanos next_download_ = 0;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_by_interrupts(AllStopSession& session, Downloader& downloader,
                                                    const RemoteOptions& remote, const CaptureOptions& options,
                                                    CaptureQueue& queue) {
  return std::make_unique<InterruptSampler>(session, downloader, remote, options, queue);
}

}  // namespace pmp
