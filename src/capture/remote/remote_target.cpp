#include "capture/remote/remote_target.h"

#include <thread>

#include "base/text.h"
#include "capture/firmware/firmware_sampler.h"
#include "capture/gdbserver/interrupt_sampler.h"
#include "capture/gdbserver/non_stop_sampler.h"
#include "rsp/client/downloader.h"
#include "rsp/client/process_choice.h"

namespace pmp {
namespace {

class RemoteTarget final : public Target {
 public:
  RemoteTarget(RemoteOptions remote, CaptureOptions options, CaptureQueue& queue)
      : remote_(std::move(remote)), options_(std::move(options)), queue_(queue) {
    queue_.set(fact::kKind, TargetKind::remote);
    queue_.set(fact::kAddress, remote_.address);
    try {
      connect();
      sampler_->count_harm_at_end();
    } catch (const LinkError& error) {
      if (!session_) throw;
      lose_link(error, false);
      throw Error(queue_.facts().text(fact::kFailure));
    } catch (const Error&) {
      release();
      throw;
    }
  }

  ~RemoteTarget() override { release(); }

  const Arch* arch() const override { return arch_; }
  std::shared_ptr<const CodeFile> executable() const override { return executable_; }
  bool ended() const override { return ended_; }
  Nanos take_gap() override { return std::exchange(gap_, 0); }
  Fd fetch(const CodeFile& file, const std::string& build_id) override { return downloader_.fetch(file, build_id); }
  bool fetches() const override { return session_ != nullptr; }
  std::optional<Transfer> transfer() const override { return downloader_.progress(); }

  void sample(const Tick& tick) override {
    guarded([&] {
      if (!counted_bytes_) counted_bytes_ = session_->link().bytes();
      session_->set_time(tick.time);
      if (!session_->job_stopped() && !session_->wait_status()) sampler_->sample(tick);
      count_bytes();
    });
  }

  void wait_until(Nanos time) override {
    const Nanos deadline = std::min(time, now() + 10 * kMillisecond);
    session_ ? guarded([&] { sampler_->serve(deadline); }) : wait_for_stub(deadline);
  }

  void settle() override {
    guarded([&] {
      sampler_->settle();
      count_bytes();
      counted_bytes_.reset();
    });
    if (!session_ && !ended_) give_up();
  }

  void restart_clock() override {
    if (sampler_) sampler_->restart_clock();
  }

  void release() final {
    downloader_.close();
    try {
      if (sampler_ && !session_->wait_status()) sampler_->count_harm_at_end();
      if (session_) session_->detach();
    } catch (const LinkClosed&) {
      // gdbserver may end without a reply once it has let its only process go.
    } catch (const LinkError& error) {
      lose_link(error, false);
    } catch (const Error& error) {
      queue_.set(fact::kFailure, error.what());
    }
    disconnect();
    ended_ = true;
  }

 private:
  void connect() {
    auto stub = std::make_unique<Stub>(remote_);
    queue_.set(fact::kStub, stub->name());
    if (stub->link().traits().spawned) queue_.set(fact::kStubStays);  // The next run starts it again.
    if (stub->has_non_stop() && remote_.method != RemoteOptions::Method::interrupt) {
      auto& session = adopt(std::make_unique<NonStopSession>(std::move(stub), remote_.address, queue_));
      choose_process();
      sampler_ = sample_without_interrupts(session, downloader_, remote_, options_, queue_);
    } else {
      auto& session = adopt(std::make_unique<AllStopSession>(std::move(stub), remote_, queue_));
      session.is_process() ? open_process(session) : open_firmware(session);
    }
    arch_ = &sampler_->arch();
    executable_ = sampler_->executable();
    queue_.set(fact::kArch, arch_->name);
    queue_.set(fact::kRoundTrip, session_->link().round_trip());
    if (remote_.arch != nullptr && remote_.arch != arch_) {
      fail("--arch says {}, but the target is {}; leave --arch out, or check the address", remote_.arch->name,
           arch_->name);
    }
  }

  template <typename Kind>
  Kind& adopt(std::unique_ptr<Kind> session) {
    Kind& adopted = *session;
    session_ = std::move(session);
    // Once: they may reset the target.
    if (!std::exchange(monitored_, true)) session_->stub().run_monitor_commands();
    return adopted;
  }

  void open_process(AllStopSession& session) {
    if (session.stub().is_emulator()) {
      fail(
          "the stub at {} is qemu-user's, which can't be interrupted; run the program on an emulated board "
          "(qemu-system) under gdbserver",
          remote_.address);
    }
    choose_process();
    if (remote_.method == RemoteOptions::Method::batch || remote_.method == RemoteOptions::Method::thread) {
      if (!options_.once) fail("the stub at {} has no non-stop mode for that --stop; leave it out", remote_.address);
    }
    sampler_ = sample_by_interrupts(session, downloader_, remote_, options_, queue_);
  }

  void open_firmware(AllStopSession& session) {
    if (remote_.exe.empty()) {
      fail("the stub at {} serves bare metal, which has no files to download; give the firmware with --exe FILE.elf",
           remote_.address);
    }
    // A Black Magic Probe numbers the targets that it has found.
    if (session.pid() == 0) {
      session.keep_stub();
      session.attach(std::max(remote_.pid, 1));
    }
    queue_.set(fact::kStubStays);
    queue_.set(fact::kProgram, base_name(remote_.exe));
    sampler_ = remote_.no_halt ? sample_firmware_running(session, remote_, queue_)
                               : sample_firmware(session, remote_, options_, queue_);
  }

  void choose_process() {
    if (remote_.no_halt) fail("--no-halt is for firmware, and {} serves a process; leave it out", remote_.address);
    if (session_->pid() == 0) {
      session_->keep_stub();
      queue_.set(fact::kStubStays);
    }
    if (session_->pid() == 0 || remote_.pid != 0 || !remote_.name.empty()) {
      int wanted = pid_ != 0 ? pid_ : remote_.pid;
      if (wanted == 0 && !remote_.name.empty()) wanted = find_remote_process(session_->stub(), remote_.name);
      if (wanted == 0) fail("the gdbserver at {} has no process; choose one with --pid or --name", remote_.address);
      if (session_->pid() == 0) session_->attach(wanted);
      session_->follow_missed_exec();
      if (session_->pid() != wanted) {
        fail("the gdbserver at {} had process {}, not {}; leave out --pid and --name, or start gdbserver with --multi",
             remote_.address, session_->pid(), wanted);
      }
    }
    pid_ = session_->pid();
    queue_.set(fact::kPid, pid_);
  }

  void count_bytes() {
    if (!counted_bytes_) return;
    const uint64_t bytes = session_->link().bytes();
    queue_.count(fact::kLinkBytes, static_cast<int64_t>(bytes) - static_cast<int64_t>(*counted_bytes_));
    counted_bytes_ = bytes;
  }

  void disconnect() {
    if (const uint64_t repeated = session_ ? session_->link().repetitions() : 0; repeated > 0) {
      queue_.include(fact::kStubNotes, {Remark::noisy_line, {std::to_string(repeated)}});
    }
    downloader_.restart();
    counted_bytes_.reset();
    sampler_.reset();
    session_.reset();
  }

  template <typename Work>
  void guarded(Work work) {
    if (!session_) return;
    try {
      work();
      note_end();
    } catch (const LinkError& error) {
      note_end();
      lose_link(error, remote_.reconnect);
    } catch (const Error& error) {
      release();  // At once, as the target may be held.
      queue_.set(fact::kFailure, error.what());
    }
  }

  void note_end() {
    const auto status = session_->wait_status();
    if (!status || std::exchange(ended_, true)) return;
    queue_.set(fact::kEnding, describe_wait_status(*status));
    queue_.set(fact::kExitStatus, exit_code_of(*status));
  }

  void lose_link(const LinkError& error, bool will_reconnect) {
    link_problem_ = error.what();
    may_hold_ = session_->may_hold();
    const bool was_over = session_->wait_status().has_value();
    if (!will_reconnect && !was_over) session_->detach_blindly();
    disconnect();
    if (was_over) return downloader_.close();
    lost_at_ = now();
    if (!will_reconnect) give_up();
  }

  void give_up() {
    ended_ = true;
    downloader_.close();
    queue_.set(
        fact::kFailure,
        fmt::format(
            "the link to {} failed: {}. {}", remote_.address, link_problem_,
            may_hold_ ? "The target may still be held: run pmp remote again to free it, or end the stub"
                      : "No stop was under way, so the target is running; --reconnect carries on after such failures"));
  }

  void wait_for_stub(Nanos deadline) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(deadline - now()));
    if (ended_ || now() < next_attempt_) return;
    try {
      connect();
      queue_.count(fact::kGaps);
    } catch (const LinkError&) {
      disconnect();
      next_attempt_ = now() + 200 * kMillisecond;
    }
    gap_ += now() - std::exchange(lost_at_, now());
  }

  RemoteOptions remote_;
  CaptureOptions options_;
  CaptureQueue& queue_;
  Downloader downloader_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<RemoteSampler> sampler_;
  const Arch* arch_ = nullptr;
  std::shared_ptr<const CodeFile> executable_;
  int pid_ = 0;
  bool ended_ = false;
  bool monitored_ = false;
  std::optional<uint64_t> counted_bytes_;

  std::string link_problem_;
  bool may_hold_ = false;
  Nanos lost_at_ = 0;
  Nanos next_attempt_ = 0;
  Nanos gap_ = 0;
};

}  // namespace

std::unique_ptr<Target> open_remote_target(RemoteOptions remote, const CaptureOptions& options, CaptureQueue& queue) {
  return std::make_unique<RemoteTarget>(std::move(remote), options, queue);
}

}  // namespace pmp
