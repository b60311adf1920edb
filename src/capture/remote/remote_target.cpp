#include "capture/remote/remote_target.h"

#include <algorithm>
#include <thread>

#include "capture/remote/attach_safety.h"
#include "capture/remote/connection.h"

namespace pmp {
namespace {

/// Keeps a run going through one connection after another. It does not know how samples are taken.
class RemoteTarget final : public Target {
 public:
  RemoteTarget(RemoteOptions remote, CaptureOptions options, CaptureQueue& queue, OwnTicks own_ticks)
      : run_{std::move(remote), std::move(options), queue, own_ticks}, queue_(queue) {
    queue_.set(fact::kKind, TargetKind::remote);
    queue_.set(fact::kAddress, run_.remote.address);
    connect(Connection::Attempt::first);
  }

  ~RemoteTarget() override { release(); }

  const Arch* arch() const override { return arch_; }
  std::shared_ptr<const CodeFile> executable() const override { return executable_; }
  bool ended() const override { return ended_; }
  Nanos take_gap() override { return std::exchange(gap_, 0); }
  bool fetches() const override { return connection_ != nullptr; }

  Fd fetch(const CodeFile& file, const std::string& build_id) override {
    return run_.downloader.fetch({file.path, build_id, file.executable, file.open_as});
  }

  Fd fetch_side_file(const SideFile& file) override {
    return run_.downloader.fetch({.path = file.paths.at(0), .build_id = file.build_id, .side = file});
  }

  std::optional<Transfer> transfer() const override {
    const auto progress = run_.downloader.progress();
    return progress ? std::optional(Transfer{progress->name, progress->done, progress->size}) : std::nullopt;
  }

  void sample(const Tick& tick) override {
    with_connection([&](Connection& connection) {
      if (!counted_bytes_) counted_bytes_ = connection.link().bytes();
      run_.time = tick.time;
      const Session& session = connection.session();
      if (!session.job_stopped() && !session.wait_status()) connection.sampler().sample(tick);
      count_bytes();
    });
  }

  bool picks_own_ticks() const override { return picks_own_ticks_; }

  void pause_own_ticks(bool paused) override {
    with_connection([&](Connection& connection) { connection.sampler().pause_own_ticks(paused); });
  }

  void wait_until(Nanos time) override {
    const Nanos deadline = std::min(time, now() + 10 * kMillisecond);
    if (connection_) return with_connection([&](Connection& connection) { connection.sampler().serve(deadline); });
    std::this_thread::sleep_for(std::chrono::nanoseconds(deadline - now()));
    if (outage_ && now() >= outage_->next_attempt) reconnect();
  }

  void settle() override {
    with_connection([&](Connection& connection) {
      connection.sampler().settle();
      count_bytes();
      counted_bytes_.reset();
    });
    if (outage_) give_up();
  }

  void restart_clock() override {
    if (connection_) connection_->sampler().restart_clock();
  }

  void release() final {
    end();
    try {
      if (connection_) connection_->detach();
    } catch (const LinkError& error) {
      lose_link(error, false);
    } catch (const Error& error) {
      queue_.set(fact::kFailure, error.what());
    }
    disconnect();
  }

 private:
  /// The time from the loss of a link to the next connection.
  struct Outage {
    std::string problem;
    bool may_hold = false;
    Nanos silent_since = 0;
    Nanos counted_until = now();
    Nanos next_attempt = 0;
  };

  void connect(Connection::Attempt attempt) {
    connection_ = std::make_unique<Connection>(run_, attempt);
    arch_ = &connection_->sampler().arch();
    executable_ = connection_->sampler().executable();
    picks_own_ticks_ = connection_->sampler().picks_own_ticks();
    if (picks_own_ticks_) counted_bytes_ = connection_->link().bytes();
  }

  void disconnect() {
    counted_bytes_.reset();
    connection_.reset();
  }

  /// No more samples or files will come.
  void end() {
    ended_ = true;
    outage_.reset();
    run_.downloader.close();
  }

  /// Does nothing during an outage, and turns each failure into an outage or into the end of the run.
  template <typename Work>
  void with_connection(Work work) {
    if (!connection_) return;
    try {
      connection_->session().let_program_begin();
      work(*connection_);
      note_exit();
    } catch (const LinkError& error) {
      note_exit();
      lose_link(error, run_.remote.reconnect);
    } catch (const Error& error) {
      release();  // At once, as the target may be held.
      queue_.set(fact::kFailure, error.what());
    }
  }

  void count_bytes() {
    if (!counted_bytes_) return;
    const uint64_t bytes = connection_->link().bytes();
    queue_.count(fact::kLinkBytes, static_cast<int64_t>(bytes) - static_cast<int64_t>(*counted_bytes_));
    counted_bytes_ = bytes;
  }

  /// The connection stays after the program's exit, as its files may still be needed.
  void note_exit() {
    ended_ |= connection_->sampler().has_finished();
    const auto status = connection_->session().wait_status();
    if (!status || std::exchange(ended_, true)) return;
    queue_.set(fact::kEnding, describe_wait_status(*status));
    queue_.set(fact::kExitStatus, exit_code_of(*status));
    if (!was_killed_by_sandbox(connection_->session())) return;
    queue_.include(fact::kRisks, Remark::killed_by_seccomp);
    if (run_.harm_if_killed) note_harm(queue_, *run_.harm_if_killed);
  }

  void lose_link(const LinkError& error, bool will_reconnect) {
    Session& session = connection_->session();
    if (ended_) {
      if (session.may_hold() && !session.wait_status() && session.stub().has_non_stop())
        queue_.include(fact::kRisks, Remark(Remark::detach_not_confirmed, {std::to_string(session.pid())}));
      end();
    } else {
      outage_ = Outage{error.what(), session.may_hold(), session.link().last_reply_at()};
      if (!will_reconnect) session.detach_blindly();
    }
    disconnect();
    if (outage_ && !will_reconnect) give_up();
  }

  void give_up() {
    queue_.set(fact::kFailure, describe_link_failure(run_.remote.address, outage_->problem, outage_->may_hold));
    end();
  }

  void reconnect() {
    constexpr Nanos kBetweenAttempts = 200 * kMillisecond;
    const Nanos counted_until = outage_->counted_until;
    try {
      connect(Connection::Attempt::reconnect);
      queue_.count(fact::kGaps);
      if (Session& session = connection_->session(); outage_->may_hold && session.found_stopped())
        session.tally(StopCause::lost_link, Hold::kAllThreads, session.stub().connected_at() - outage_->silent_since);
      outage_.reset();
    } catch (const LinkError&) {
      outage_->counted_until = now();
      outage_->next_attempt = now() + kBetweenAttempts;
    } catch (const Error& error) {
      queue_.set(fact::kFailure, fmt::format("the link to {} failed: {}. The stub came back, but {}",
                                             run_.remote.address, outage_->problem, error.what()));
      end();
    }
    gap_ += now() - counted_until;
  }

  RemoteRun run_;
  CaptureQueue& queue_;
  /// At most one of these two is set.
  std::unique_ptr<Connection> connection_;
  std::optional<Outage> outage_;
  const Arch* arch_ = nullptr;
  std::shared_ptr<const CodeFile> executable_;
  bool picks_own_ticks_ = false;
  bool ended_ = false;
  std::optional<uint64_t> counted_bytes_;
  Nanos gap_ = 0;
};

}  // namespace

std::unique_ptr<Target> open_remote_target(RemoteOptions remote, const CaptureOptions& options, CaptureQueue& queue,
                                           OwnTicks own_ticks) {
  return std::make_unique<RemoteTarget>(std::move(remote), options, queue, own_ticks);
}

}  // namespace pmp
