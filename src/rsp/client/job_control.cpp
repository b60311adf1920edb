#include "rsp/client/job_control.h"

#include <csignal>

#include "linux/proc_text.h"
#include "rsp/client/non_stop_session.h"
#include "rsp/client/signal_info.h"

namespace pmp {
namespace {

constexpr Nanos kPatience = kSecond;

bool has_signal(std::string_view status, std::string_view field, int signal) {
  return (parse_integer(proc_field(status, field), 16).value_or(0) >> (signal - 1) & 1) != 0;
}

/// gdbserver reports its own SIGSTOP as the program's now and then. Passing that on would stop the program for good.
bool is_from_outside(const SignalInfo& info, ThreadId thread) {
  if (info.signal != SIGSTOP) return true;
  // The kernel sends one for an attach.
  return info.code == SI_TKILL ? info.is_from(thread.pid) : info.code != SI_KERNEL;
}

}  // namespace

bool JobControl::settled() const {
  constexpr Nanos kForAllThreads = 100 * kMillisecond;
  return deciding_ == 0 && held_.empty() && now() >= expected_until_ &&
         now() >= last_stop_at_ + kForAllThreads + 2 * session_.link().round_trip();
}

void JobControl::check_own_stop(ThreadId thread) {
  session_.link().send(kReadSignalInfo, [this, thread](const Reply& reply) {
    const SignalInfo info(reply);
    // Each new thread gets one with no sender.
    if (info.signal != SIGSTOP || info.has_no_sender() || !is_from_outside(info, thread)) return;
    // If gdbserver has not taken it for its own, it reports it, and that comes first.
    if (active()) return;
    held_.push_back({{StopReply::Kind::stopped, thread, gdb_signal::kStop}, now(), Held::State::running});
  });
}

void JobControl::examine(const StopReply& stop, Nanos at) {
  ++deciding_;
  session_.select(stop.thread);
  session_.link().send(kReadSignalInfo, [this, stop, at](const Reply& reply) {
    --deciding_;
    if (reply.damaged) fail<LinkError>("the description of a signal arrived damaged");
    // A stopping signal is reported twice: on its way to the program, and for each thread when it takes effect. Only
    // the first has a siginfo. After the second, the thread must stay as it is until someone sends SIGCONT.
    if (reply.failed() && (in_force_ || !ever_continued_)) {
      in_force_ = true;
      stopped_.insert(stop.thread.tid);
      expected_until_ = 0;
      last_stop_at_ = now();
      return session_.leave_stopped(stop);
    }
    if (!reply.failed() && is_from_outside(SignalInfo(reply), stop.thread)) return hold(stop);
    StopReply plain = stop;
    plain.signal = 0;
    session_.pass_on(plain, at);
  });
}

void JobControl::hold(const StopReply& stop) {
  ++deciding_;
  std::erase_if(held_, [](const Held& held) { return held.state == Held::State::running; });
  session_.leave_stopped(stop);
  session_.files().read_whole(
      fmt::format("/proc/{}/status", stop.thread.tid), [this, stop](const std::optional<Bytes>& text) {
        --deciding_;
        const Bytes status = text.value_or("");
        const int signal = gdb_signal::to_linux(stop.signal);
        if (has_signal(status, "SigCgt", signal) || has_signal(status, "SigIgn", signal)) {
          return session_.continue_thread(stop.thread, stop.signal);
        }
        held_.push_back(
            {stop, now(), has_signal(status, "SigPnd", SIGSTOP) ? Held::State::stopped_twice : Held::State::stopped});
        poll();
      });
}

void JobControl::forward(const Held& held) {
  in_force_ = true;
  // In an orphaned process group, no stop follows.
  expected_until_ = now() + kPatience + 4 * session_.link().round_trip();
  if (held.state == Held::State::stopped) return session_.continue_thread(held.stop.thread, held.stop.signal);
  // SIGCONT would discard gdbserver's signal, and gdbserver would wait for it for ever. So that one comes first.
  if (held.state == Held::State::stopped_twice) session_.continue_thread(held.stop.thread, 0);
  forward_at_next_stop(held.stop);
}

void JobControl::forward_at_next_stop(const StopReply& stop) {
  session_.stop_thread(stop.thread.tid, {}, [this, stop](const StopReply& next, Nanos /*at*/) {
    session_.resume(next.signal == 0 && in_force_ ? stop : next, {});
    if (next.signal != 0 && in_force_) forward_at_next_stop(stop);
  });
}

void JobControl::note_continue() {
  in_force_ = false;
  ever_continued_ = true;
  expected_until_ = 0;
  for (const int tid : std::exchange(stopped_, {})) session_.continue_thread(session_.thread_id(tid), 0);
  for (const Held& held : std::exchange(held_, {})) {
    if (held.state != Held::State::running) session_.continue_thread(held.stop.thread, 0);
  }
}

void JobControl::poll() {
  while (!held_.empty() && (!session_.awaits_stops() || now() > held_.front().since + kPatience)) {
    forward(held_.front());
    held_.pop_front();
  }
  if (!stopped_.empty() && now() > next_look_) look_for_continue();
}

void JobControl::look_for_continue() {
  // With every thread stopped, none can report the signal.
  next_look_ = kNever;
  session_.files().read_whole(fmt::format("/proc/{}/status", session_.pid()),
                              [this](const std::optional<Bytes>& status) {
                                next_look_ = now() + 10 * kMillisecond;
                                if ((pending_signals(status.value_or("")) >> (SIGCONT - 1) & 1) != 0) note_continue();
                              });
}

}  // namespace pmp
