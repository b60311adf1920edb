#include "rsp/client/job_control.h"

#include "base/text.h"
#include "linux/proc_text.h"
#include "rsp/client/non_stop_session.h"
#include "rsp/client/signal_info.h"

namespace pmp {
namespace {

constexpr Nanos kJobPatience = kSecond;

/// gdbserver reports its own SIGSTOP as the program's now and then. Passing that on would stop the program for good.
bool is_from_outside(const SignalInfo& info, ThreadId thread) {
  if (info.signal != gdb_signal::kStop) return true;
  // The kernel sends one for an attach.
  return info.code == SignalInfo::kByThreadKill ? info.is_from(thread.pid) : info.code != SignalInfo::kByKernel;
}

}  // namespace

bool JobControl::settled() const {
  constexpr Nanos kForAllThreads = 100 * kMillisecond;
  return examining_ == 0 && deferred_.empty() && now() >= expected_until_ &&
         now() >= last_stop_at_ + kForAllThreads + 2 * session_.link().round_trip();
}

void JobControl::check_own_stop(ThreadId thread) {
  session_.link().send(kReadSignalInfo, [this, thread](const Reply& reply) {
    const SignalInfo info = session_.signal_info(reply);
    // Each new thread gets one with no sender.
    if (info.signal != gdb_signal::kStop || info.has_no_sender() || !is_from_outside(info, thread)) return;
    // If gdbserver has not taken it for its own, it reports it, and that comes first.
    if (active()) return;
    deferred_.push_back({{StopReply::Kind::stopped, thread, gdb_signal::kStop}, now(), Deferred::Thread::running});
  });
}

void JobControl::examine(const StopReply& stop, Nanos at) {
  ++examining_;
  session_.select(stop.thread);
  session_.link().send(kReadSignalInfo, [this, stop, at](const Reply& reply) {
    --examining_;
    if (reply.damaged) fail<LinkError>("the description of a signal arrived damaged");
    // A stopping signal is reported twice: on its way to the program, and for each thread when it takes effect. Only
    // the first has a siginfo. After the second, the thread must stay as it is until someone sends SIGCONT.
    if (reply.failed() && job_ != Job::continued) {
      job_ = Job::stopped;
      stopped_[stop.thread.tid] = stop.thread;
      expected_until_ = 0;
      last_stop_at_ = now();
      return session_.leave_stopped(stop);
    }
    if (!reply.failed() && is_from_outside(session_.signal_info(reply), stop.thread)) return defer(stop);
    StopReply plain = stop;
    plain.signal = 0;
    session_.pass_on(plain, at);
  });
}

void JobControl::defer(const StopReply& stop) {
  ++examining_;
  std::erase_if(deferred_, [](const Deferred& signal) { return signal.thread == Deferred::Thread::running; });
  session_.leave_stopped(stop);
  session_.files().read_whole(
      fmt::format("/proc/{}/status", stop.thread.tid), [this, stop](const std::optional<Bytes>& text) {
        --examining_;
        const Bytes status = text.value_or("");
        const auto has = [&](std::string_view field, int signal) {
          return has_signal(session_.signals(), signal_set(status, field), signal);
        };
        if (has("SigCgt", stop.signal) || has("SigIgn", stop.signal)) {
          return session_.continue_thread(stop.thread, stop.signal);
        }
        const bool pending = has("SigPnd", gdb_signal::kStop);
        deferred_.push_back(
            {stop, now(), pending ? Deferred::Thread::stopped_with_sigstop_pending : Deferred::Thread::stopped});
        poll();
      });
}

void JobControl::forward(const Deferred& signal) {
  job_ = Job::stopped;
  // In an orphaned process group, no stop follows.
  expected_until_ = now() + kJobPatience + 4 * session_.link().round_trip();
  if (signal.thread == Deferred::Thread::stopped)
    return session_.continue_thread(signal.stop.thread, signal.stop.signal);
  // SIGCONT would discard gdbserver's signal, and gdbserver would wait for it for ever. So that one comes first.
  if (signal.thread == Deferred::Thread::stopped_with_sigstop_pending) session_.continue_thread(signal.stop.thread, 0);
  forward_at_next_stop(signal.stop);
}

void JobControl::forward_at_next_stop(const StopReply& stop) {
  session_.stop_thread(stop.thread.tid, {}, [this, stop](const StopReply& next, Nanos /*at*/) {
    session_.resume(next.signal == 0 && job_ == Job::stopped ? stop : next, {});
    if (next.signal != 0 && job_ == Job::stopped) forward_at_next_stop(stop);
  });
}

void JobControl::note_continue() {
  job_ = Job::continued;
  expected_until_ = 0;
  for (const auto& [tid, thread] : std::exchange(stopped_, {})) session_.continue_thread(thread, 0);
  for (const Deferred& signal : std::exchange(deferred_, {})) {
    if (signal.thread != Deferred::Thread::running) session_.continue_thread(signal.stop.thread, 0);
  }
}

void JobControl::poll() {
  while (!deferred_.empty() && (!session_.awaits_stops() || now() > deferred_.front().since + kJobPatience)) {
    forward(deferred_.front());
    deferred_.pop_front();
  }
  if (!stopped_.empty() && now() > next_check_) check_for_continue();
}

void JobControl::check_for_continue() {
  // With every thread stopped, none can report the signal.
  next_check_ = kNever;
  session_.files().read_whole(fmt::format("/proc/{}/status", session_.pid()),
                              [this](const std::optional<Bytes>& status) {
                                next_check_ = now() + 10 * kMillisecond;
                                const uint64_t pending = pending_signals(status.value_or(""));
                                if (has_signal(session_.signals(), pending, gdb_signal::kContinue)) note_continue();
                              });
}

}  // namespace pmp
