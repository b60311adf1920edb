#include "capture/gdbserver/interrupt_sampler.h"

#include <optional>
#include <vector>

#include "capture/gdbserver/remote_process.h"
#include "capture/gdbserver/sigint_guard.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

class InterruptSampler final : public RemoteSampler {
 public:
  InterruptSampler(AllStopSession& session, Downloader& downloader, const RemoteOptions& remote,
                   const CaptureOptions& options, CaptureQueue& queue, const SchedStatsByThread& past)
      : session_(session),
        link_(session.link()),
        downloader_(downloader),
        queue_(queue),
        process_(session, options, queue, past),
        answers_while_running_(session.stub().has_native_signals()) {
    if (!session.stub().has_native_signals()) {
      guard_.emplace(process_);
      queue.include(fact::kRisks, Remark::stops_by_sigint);
    }
    queue.set(fact::kStopMethod, StopMethod::interrupt);
    queue.set(fact::kStopReason,
              remote.method == RemoteOptions::Method::interrupt ? Remark::as_asked : Remark::stub_stops_all_threads);
    if (options.wall) process_.start_reading_locks();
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
      process_.read_state(tick, thread);
      parts_.push_back({thread, thread->watch.take_span()});
    }
    process_.read_locks();
    const int program = session_.execs();
    if (answers_while_running_) {
      link_.wait_for_replies();
      count_sleepers_and_drop_them();
      if (parts_.empty() || !session_.halt()) return;
      process_.note_stop_of_all();
    }
    if (program != session_.execs()) parts_.clear();
    if (guard_) guard_->request();
    for (size_t i = 0; i < parts_.size(); ++i) request_registers(i);
    link_.wait_for_replies();
    if (guard_) guard_->check();
    for (size_t i = 0; i < parts_.size(); ++i) request_stack(i);
    process_.risks().check_calls();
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
    process_.note_thread_usage();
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

  /// Where the threads' states can be read while the process runs, no stop is needed while all of it sleeps.
  void count_sleepers_and_drop_them() {
    std::vector<RemoteProcess::Thread> at_risk;
    for (const Part& part : parts_) {
      if (part.thread->would_be_interrupted()) at_risk.push_back(part.thread);
    }
    std::erase_if(parts_, [this](const Part& part) {
      return !process_.wants(*part.thread) || (!process_.options().wall && !part.thread->watch.stat().runnable());
    });
    if (parts_.empty()) return;
    for (const RemoteProcess::Thread& thread : at_risk) process_.risks().count_broken_sleep(*thread);
  }

  void request_registers(size_t index) {
    Part& part = parts_[index];
    if (part.thread->watch.tid() == session_.stop().thread.tid && answers_while_running_) {
      part.registers = process_.description().expedited(session_.stop().expedited);
      const RegisterSet needed = arch().callee_saved & ~bit(arch().trap_pc);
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
    const StoppedCall call(process_.description().layout, part.block);
    // The stop before has woken every sleeper, and one may not be asleep again yet.
    if (answers_while_running_) {
      return thread.watch.stat().runnable() && !thread.is_returning_to_sleep(arch(), *part.registers, call) &&
             (thread.watch.busy() || part.registers->value[arch().sp] != thread.last_sleep_sp);
    }
    if (thread.sleep && thread.sleep->syscall < 0) return true;
    return thread.watch.busy() && !call.was_woken_by_stop() && !call.waiting();
  }

  void request_stack(size_t index) {
    Part& part = parts_[index];
    if (!part.registers) return;
    if (!answers_while_running_) process_.count_harm({part.thread, part.block});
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
    if (!part.block.empty() && (part.running || snapshot.call.empty()))
      snapshot.call = StoppedCall(process_.description().layout, part.block).syscall().name;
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
                                                    CaptureQueue& queue, const SchedStatsByThread& past) {
  return std::make_unique<InterruptSampler>(session, downloader, remote, options, queue, past);
}

}  // namespace pmp
