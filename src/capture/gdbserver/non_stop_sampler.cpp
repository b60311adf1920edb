#include "capture/gdbserver/non_stop_sampler.h"

#include <memory>
#include <optional>

#include "capture/gdbserver/batch_sampler.h"
#include "capture/gdbserver/memory_reads.h"
#include "capture/gdbserver/thread_sampler.h"

namespace pmp {
namespace {

class NonStopSampler final : public RemoteSampler {
 public:
  NonStopSampler(NonStopSession& session, Downloader& downloader, RemoteOptions::Method method,
                 const CaptureOptions& options, CaptureQueue& queue, const SchedStatsByThread& past)
      : session_(session), downloader_(downloader), queue_(queue), method_(method) {
    reads_stop_ = reads_stop_all_threads(session.stub());
    if (reads_stop_) queue.include(fact::kStubNotes, Remark::reads_stop_all_threads);
    tally_reads(StopCause::attach);
    process_.emplace(session, options, queue, past);
    if (options.wall && (!reads_stop_ || options.locks)) process_->start_reading_locks();
    tally_reads(StopCause::sample);
    batch_.emplace(*process_);
    if (method == RemoteOptions::Method::automatic && !session.link().in_lockstep()) batch_->watch_first();
  }

  ~NonStopSampler() override { process_->memory().release_waiting(); }

  const Arch& arch() const override { return process_->arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return process_->executable(); }
  void restart_clock() override { process_->restart_clock(); }

  void sample(const Tick& tick) override {
    process_->keep_up();
    std::optional<Remark> objection;
    if (method_ == RemoteOptions::Method::automatic) {
      objection = session_.link().in_lockstep() ? Remark::serial_line : batch_->objection();
    }
    const bool batches = method_ != RemoteOptions::Method::thread && !objection;
    note_method(batches, objection);
    if (!batches) return sample_thread_by_thread(session_, *process_, tick);
    session_.on_read({});  // A batch has stopped all threads already.
    batch_->sample(tick);
    tally_reads(StopCause::sample);
  }

  void serve(Nanos deadline) override {
    session_.recover_lost_report();
    if (downloader_.pump(session_.stub(), session_.file_owner()))
      process_->stub_clock().note(ProfilerTime::Work::mixed);
    session_.serve_job_control();
    if (process_->memory().has_waiting() && !session_.wait_status()) process_->keep_up();
    session_.link().poll(deadline);
  }

  void settle() override {
    session_.link().wait_for_replies();
    process_->note_usage();
    process_->stub_clock().read();
    session_.link().wait_for_replies();
    process_->risks().check_calls();
    if (process_->memory().has_waiting() && !process_->threads().empty()) {
      process_->memory().refresh(process_->threads().begin()->first);
      session_.link().wait_for_replies();
    }
    process_->memory().release_waiting();
  }

  void count_harm_at_end() override {
    if (session_.pid() != 0 && !session_.job_stopped()) process_->count_harm_at_end();
  }

 private:
  void tally_reads(StopCause cause) {
    if (!reads_stop_) return;
    session_.on_read([this, cause](const Reply& reply) {
      if (process_ && process_->threads().size() == 1 && session_.may_hold()) return;
      // The threads run again before the reply is sent.
      const Link& link = session_.link();
      const Nanos on_line = static_cast<Nanos>(reply.data.size()) * link.traits().byte_time;
      session_.tally(cause, Hold::kAllThreads, link.service_time() - on_line);
      if (cause != StopCause::sample) return;
      for (const auto& [tid, thread] : process_->threads()) {
        if (!thread->would_be_interrupted()) continue;
        process_->risks().count_broken_sleep(*thread);
        queue_.include(fact::kRisks, Remark::reads_interrupt_sleeps);
      }
    });
  }

  void note_method(bool batches, const std::optional<Remark>& objection) {
    balance_ += batches ? 1 : -1;
    // The report names the way in which most of the run was sampled.
    const Remark reason =
        method_ == RemoteOptions::Method::automatic ? objection.value_or(Remark::no_sleeper_at_risk) : Remark::as_asked;
    if (batches != (balance_ > 0) || std::exchange(noted_reason_, reason) == reason) return;
    queue_.set(fact::kStopMethod, batches ? StopMethod::batch : StopMethod::thread);
    queue_.set(fact::kStopReason, reason);
  }

  NonStopSession& session_;
  Downloader& downloader_;
  CaptureQueue& queue_;
  RemoteOptions::Method method_;
  bool reads_stop_ = false;
  std::optional<RemoteProcess> process_;
  std::optional<BatchSampler> batch_;
  int64_t balance_ = 0;
  std::optional<Remark> noted_reason_;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_without_interrupts(NonStopSession& session, Downloader& downloader,
                                                         const RemoteOptions& remote, const CaptureOptions& options,
                                                         CaptureQueue& queue, const SchedStatsByThread& past) {
  // A batch's first stop of a thread only finds its stack.
  const RemoteOptions::Method method = options.once ? RemoteOptions::Method::thread : remote.method;
  return std::make_unique<NonStopSampler>(session, downloader, method, options, queue, past);
}

}  // namespace pmp
