#include "target/remote/remote_target.h"

#include <thread>

#include "base/text.h"
#include "target/remote/batch_sampler.h"
#include "target/remote/downloader.h"
#include "target/remote/thread_sampler.h"

namespace pmp {
namespace {

using Method = RemoteOptions::Method;

class RemoteTarget final : public Target {
 public:
  RemoteTarget(RemoteOptions remote, CaptureOptions options, CaptureQueue& queue)
      : remote_(std::move(remote)), options_(std::move(options)), queue_(queue) {
    queue_.set(fact::kKind, "remote");
    queue_.set(fact::kAddress, remote_.address);
    try {
      connect();
      queue_.set(fact::kPid, pid_);
      if (const int at_risk = process_->count_threads_at_risk(); at_risk > 0)
        queue_.count(fact::kInterruptedAtEnds, at_risk);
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
      session_->set_time(tick.time);
      if (session_->job_stopped() || session_->wait_status()) return;
      process_->keep_up();
      const std::string objection = remote_.method == Method::automatic ? batch_->objection() : "";
      const bool batches = remote_.method != Method::thread && objection.empty();
      note_method(batches, objection);
      batches ? batch_->sample(tick) : sample_thread_by_thread(*process_, tick);
    });
  }

  void wait_until(Nanos time) override {
    const Nanos deadline = std::min(time, now() + 10 * kMillisecond);
    if (!session_) return wait_for_stub(deadline);
    guarded([&] {
      downloader_.pump(*session_);
      session_->serve_job_control();
      if (process_->memory().has_waiting() && !session_->wait_status()) process_->keep_up();
      session_->link().poll(deadline);
    });
  }

  void settle() override {
    guarded([&] {
      session_->link().wait_for_replies();
      if (process_->memory().has_waiting() && !process_->threads().empty()) {
        process_->memory().refresh(process_->threads().begin()->first);
        session_->link().wait_for_replies();
      }
      process_->memory().release_waiting();
    });
    if (!session_ && !ended_) give_up();
  }

  void restart_clock() override {
    if (process_) process_->restart_clock();
  }

  void release() final {
    downloader_.close();
    try {
      const bool attached = session_ && session_->pid() != 0 && !session_->wait_status();
      const int at_risk = attached && process_ && !session_->job_stopped() ? process_->count_threads_at_risk() : 0;
      if (at_risk > 0) queue_.count(fact::kInterruptedAtEnds, at_risk);
      if (session_) session_->detach();
    } catch (const LinkError& error) {
      // gdbserver may end without a reply once it has let its only process go.
      if (!contains(error.what(), "closed") && !contains(error.what(), "reset")) lose_link(error, false);
    }
    disconnect();
    ended_ = true;
  }

 private:
  void connect() {
    session_ = std::make_unique<Session>(remote_.address, remote_.timeout, queue_);
    if (session_->pid() == 0 || remote_.pid != 0 || !remote_.name.empty()) choose_process();
    pid_ = session_->pid();
    process_ = std::make_unique<RemoteProcess>(*session_, options_, queue_);
    batch_ = std::make_unique<BatchSampler>(*process_);
    if (remote_.method == Method::automatic) batch_->watch_first();
    arch_ = &process_->arch();
    executable_ = process_->memory().executable();
    if (remote_.arch != nullptr && remote_.arch != arch_) {
      fail("--arch says {}, but the target is {}; leave --arch out, or check the address", remote_.arch->name,
           arch_->name);
    }
  }

  void choose_process() {
    if (session_->pid() == 0) {
      session_->keep_stub();
      queue_.set(fact::kStubStays, 1);
    }
    int wanted = pid_ != 0 ? pid_ : remote_.pid;
    if (wanted == 0 && !remote_.name.empty()) wanted = find_named();
    if (wanted == 0) fail("the gdbserver at {} has no process; choose one with --pid or --name", remote_.address);
    if (session_->pid() == 0) session_->attach(wanted);
    session_->follow_missed_exec();
    if (session_->pid() != wanted) {
      fail("the gdbserver at {} had process {}, not {}; leave out --pid and --name, or start gdbserver with --multi",
           remote_.address, session_->pid(), wanted);
    }
  }

  int find_named() {
    const std::vector<int> pids = processes_named(session_->read_object("osdata", "processes"), remote_.name);
    if (pids.empty())
      fail("no process on the target is named '{}'; look for it there with ps, and give --pid", remote_.name);
    if (pids.size() == 1) return pids[0];
    std::vector<std::string> texts;
    texts.reserve(pids.size());
    for (const int pid : pids) texts.push_back(std::to_string(pid));
    fail("{} processes on the target are named '{}' ({}); choose one with --pid", pids.size(), remote_.name,
         join(texts, ", "));
  }

  void disconnect() {
    if (process_) process_->memory().release_waiting();
    downloader_.restart();
    batch_.reset();
    process_.reset();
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
            may_hold_ ? "The target may still be held: run pmp remote again to free it, or end gdbserver"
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

  void note_method(bool batches, const std::string& objection) {
    balance_ += batches ? 1 : -1;
    // The report names the way in which most of the run was sampled.
    if (batches != (balance_ > 0) || objection == noted_objection_) return;
    noted_objection_ = objection;
    queue_.set(fact::kStopMethod, batches ? "batch" : "thread");
    if (remote_.method != Method::automatic) {
      noted_objection_.reset();
      return queue_.set(fact::kStopReason, "as asked");
    }
    queue_.set(fact::kStopReason, batches ? "no thread sleeps in a call that a stop would break" : objection);
  }

  RemoteOptions remote_;
  CaptureOptions options_;
  CaptureQueue& queue_;
  Downloader downloader_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<RemoteProcess> process_;
  std::unique_ptr<BatchSampler> batch_;
  const Arch* arch_ = nullptr;
  std::shared_ptr<const CodeFile> executable_;
  int pid_ = 0;
  bool ended_ = false;
  int64_t balance_ = 0;
  std::optional<std::string> noted_objection_;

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
