#include "rsp/client/non_stop_session.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "linux/proc_text.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/signal_info.h"

namespace pmp {
namespace {

/// The signals that stop or continue a job come to us, as gdbserver would not let them have their effect. SIGTRAP
/// always does. A SIGSTOP that gdbserver still has when it detaches is most likely its own, and is not delivered.
std::string signal_list(bool for_passing) {
  std::vector<std::string> numbers;
  for (int signal = 1; signal <= gdb_signal::kHighest; ++signal) {
    const bool ours =
        for_passing ? signal == gdb_signal::kTrap || signal == gdb_signal::kContinue || gdb_signal::stops_job(signal)
                    : signal == gdb_signal::kStop;
    if (!ours && gdb_signal::to_linux(signal) != 0) numbers.push_back(fmt::format("{:x}", signal));
  }
  return join(numbers, ";");
}

}  // namespace

NonStopSession::NonStopSession(std::unique_ptr<Stub> stub, const std::string& address, CaptureQueue& queue)
    : Session(std::move(stub), queue) {
  try {
    resume_at_start(stub_->connected_at());
  } catch (const LinkError& error) {
    fail<LinkError>("the link to {} failed at the start: {}; see what gdbserver has printed, and start it again",
                    address, error.what());
  }
}

void NonStopSession::resume_at_start(Nanos connected) {
  link_.on_notification([this](const Reply& event) {
    if (event.damaged && !link_.in_lockstep()) fail<LinkError>("a report of a stop arrived damaged");
    if (event.data.starts_with("Stop:") && !asking_again_) handle({event.data.substr(5), event.at});
  });
  link_.send("QPassSignals:" + signal_list(true));
  link_.send("QProgramSignals:" + signal_list(false));
  ask_for_all_stops([this](const Reply& reply) { handle(reply); });
  link_.wait_for_replies();
  starting_ = false;
  // gdbserver --attach has held the program since it started, for a time that we can't know.
  if (found_stopped_) tally(StopCause::attach, Hold::kAllThreads, now() - connected);
  pid_ = present_process(*stub_);
}

void NonStopSession::ask_for_all_stops(Link::OnReply first) {
  // On its own, non-stop mode's `?` crashes gdbserver if a thread is stopped with nothing reported yet, as after a
  // client that was killed. All-stop mode's gives every thread a status.
  link_.send("QNonStop:0");
  link_.send("?");
  link_.send("QNonStop:1");
  link_.send("?", std::move(first));
}

void NonStopSession::recover_lost_report() {
  // Notifications are not acknowledged, and until one is taken up, gdbserver sends no other.
  const bool in_between = !link_.is_idle() || holding_ != static_cast<int>(awaited_.size()) || jobs_.active();
  if (!link_.in_lockstep() || link_.lost_reports() == losses_seen_ || in_between || wait_status_ || pid_ == 0) return;
  losses_seen_ = link_.lost_reports();
  asking_again_ = true;
  ask_for_all_stops([this, since = now()](const Reply& reply) {
    asking_again_ = false;
    tally(StopCause::signal, Hold::kAllThreads, reply.at - since);
    handle(reply);
  });
}

bool NonStopSession::find_whether_reads_stop() {
  // From version 13 on, gdbserver keeps the process's memory open, and reads it with no stop.
  const auto state = std::make_shared<std::pair<int, bool>>(0, false);
  files().open("/proc/self/status", [this, state](int fd) {
    state->first = fd;
    files().close(fd);
  });
  link_.wait_for_replies();
  constexpr int kAround = 6;
  for (int fd = std::max(state->first - 4 * kAround, 3); fd < std::min(state->first, 1 << 20) + kAround; ++fd) {
    files().read_link(fmt::format("/proc/self/fd/{}", fd), [state](const std::optional<Bytes>& path) {
      state->second |= path && path->starts_with("/proc/") && contains(*path, "/mem");
    });
  }
  link_.wait_for_replies();
  return !state->second;
}

Reply NonStopSession::call_and_tally(const std::string& request, StopCause cause) {
  link_.wait_for_replies();
  const Nanos asked = now();
  begin_hold();
  Reply reply = link_.call(request);
  end_hold();
  if (!reply.failed()) tally(cause, Hold::kAllThreads, reply.at - asked - link_.round_trip());
  return reply;
}

void NonStopSession::attach(int pid) {
  check_attachable(*stub_, pid);
  pid_ = pid;
  attaching_ = true;
  if (call_and_tally(fmt::format("vAttach;{:x}", pid), StopCause::attach).failed()) {
    pid_ = 0;
    fail("gdbserver has no permission to attach to process {}; start it as root, or as that process's user", pid);
  }
  // The main thread reports the attach, unless it has exited or is in an uninterruptible sleep.
  link_.wait([this] { return !attaching_ || wait_status_; }, now() + 200 * kMillisecond + 2 * link_.round_trip());
  link_.wait_for_replies();
}

void NonStopSession::detach() {
  link_.wait_for_replies();
  recover_lost_report();
  link_.wait_for_replies();
  for (const Nanos deadline = now() + 3 * kSecond; !jobs_.settled() && !wait_status_ && now() < deadline;) {
    jobs_.poll();
    link_.poll(now() + 10 * kMillisecond);
  }
  files().close_all();
  if (wait_status_) {
    link_.send("vStopped");
    link_.flush();
  } else if (pid_ != 0) {
    let_go();
  }
  pid_ = 0;
}

void NonStopSession::let_go() {
  // At an exec gdbserver forgets a SIGSTOP that it has sent, and after a detach that would stop the program for good.
  // So a program that is known to exec is first brought to a stop with none pending, at the cost of two round trips.
  const Nanos deadline = now() + 3 * kSecond;
  for (bool clean = programs_ == 0 || jobs_.active(); !clean && !wait_status_ && now() < deadline;) {
    const auto report = std::make_shared<std::optional<StopReply>>();
    stop_thread(pid_, {}, [report](const StopReply& stop, Nanos /*at*/) { *report = stop; });
    if (!link_.wait([&] { return report->has_value() || wait_status_; }, now() + kSecond) || !*report) {
      abandon_stop(pid_);
      break;
    }
    const Bytes status = files().read_now(fmt::format("/proc/{}/status", pid_));
    clean = (*report)->signal == 0 && (pending_signals(status) >> (SIGSTOP - 1) & 1) == 0;
    clean ? leave_stopped(**report) : resume(**report, {});
  }
  call_and_tally(fmt::format("D;{:x}", pid_), StopCause::detach);
}

void NonStopSession::detach_blindly() { link_.send_last(fmt::format("D;{:x}", pid_)); }

void NonStopSession::acknowledge() {
  link_.send("vStopped", [this](const Reply& next) {
    if (next.damaged) fail<LinkError>("a report of a stop arrived damaged");
    handle(next);
  });
}

void NonStopSession::handle(const Reply& event) {
  auto stop = StopReply::parse(event.data);
  if (!stop) return;
  if (stop->kind == StopReply::Kind::ended && (stop->thread.pid == pid_ || stop->thread.pid == 0)) {
    // Left unacknowledged for now: some versions of gdbserver end with their last process, and files are still needed.
    wait_status_ = stop->wait_status;
    return;
  }
  if (starting_ && ++first_reports_ > kMaxThreads) {
    fail<LinkError>("it reports over {} stopped threads", with_commas(kMaxThreads));
  }
  if (stop->thread.tid == 0) return acknowledge();
  if (!stop->thread.qualified) {
    // Noise in a checksum makes gdbserver start afresh, and forget that it is to report execs.
    stop->thread = thread_id(stop->thread.tid);
    link_.send(kGreeting);
  }

  begin_hold();
  found_stopped_ |= starting_;
  if (stop->kind == StopReply::Kind::exec) {
    ++programs_;
    stop->signal = 0;
  }
  forget_thread(stop->thread.tid);
  const bool first = starting_ || (stop->thread.tid == pid_ && std::exchange(attaching_, false));
  if (gdb_signal::stops_job(stop->signal)) return jobs_.examine(*stop, event.at);
  if (first && stop->signal == gdb_signal::kTrap) return examine_trap(*stop, event.at);
  if (stop->signal == gdb_signal::kContinue) jobs_.note_continue();
  pass_on(*stop, event.at);
}

void NonStopSession::pass_on(const StopReply& stop, Nanos at) {
  if (auto waiter = awaited_.extract(stop.thread.tid)) {
    end_hold();
    return waiter.mapped()(stop, at);
  }
  resume(stop, [this, tid = stop.thread.tid, at, counted = starting_](const Reply& reply) {
    if (!counted) tally(StopCause::signal, tid, reply.at - at);
  });
}

void NonStopSession::examine_trap(const StopReply& stop, Nanos at) {
  select(stop.thread);
  link_.send(kReadSignalInfo, [this, stop, at, attaching = !starting_](const Reply& reply) {
    if (reply.damaged) fail<LinkError>("the description of a signal arrived damaged");
    // gdbserver reports a launch and an attach as a trap. And the kernel sends one, as if from the program itself, if
    // an exec is under way at the attach. Passing those on would kill the program.
    const SignalInfo info(reply);
    const bool after_exec = info.signal == SIGTRAP && info.code == SI_USER && info.is_from(stop.thread.pid);
    StopReply answer = stop;
    if (after_exec || info.signal != SIGTRAP) answer.signal = 0;
    if (after_exec && attaching) {
      missed_exec_ = true;
      ++programs_;
    }
    pass_on(answer, at);
  });
}

void NonStopSession::follow_missed_exec() {
  // gdbserver may have opened the memory of the old program.
  for (int tries = 0; tries < 4 && std::exchange(missed_exec_, false) && !wait_status_; ++tries) {
    const int pid = pid_;
    let_go();
    attach(pid);
  }
}

void NonStopSession::leave_stopped(const StopReply& stop) {
  abandon_stop(stop.thread.tid);
  end_hold();
  acknowledge();
}

void NonStopSession::continue_thread(ThreadId thread, int signal, Link::OnReply done) {
  const std::string action = signal == 0 ? "c" : fmt::format("C{:02x}", signal);
  link_.send(fmt::format("vCont;{}:{}", action, thread.text()), std::move(done));
}

void NonStopSession::stop_thread(int tid, Link::OnReply asked, OnStop stopped) {
  begin_hold();
  awaited_[tid] = std::move(stopped);
  unanswered_.insert(tid);
  link_.send("vCont;t:" + thread_id(tid).text(), std::move(asked));
}

void NonStopSession::abandon_stop(int tid) {
  if (awaited_.erase(tid) != 0) end_hold();
}

void NonStopSession::resume(const StopReply& stop, Link::OnReply done) {
  // gdbserver ignores a resume until the stop is acknowledged, and once it is, any resume would drop the signal. So
  // the two go together.
  acknowledge();
  continue_thread(stop.thread, stop.signal, [this, done = std::move(done)](const Reply& reply) {
    end_hold();
    if (done) done(reply);
  });
}

void NonStopSession::list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) {
  // qXfer:threads would stop every thread. This gives one thread a reply, and gdbserver crashes if the thread
  // that it has got to ends between two requests. In all-stop mode it handles no events, and stops nothing either.
  const auto tids = std::make_shared<std::vector<int>>();
  const auto collect = [this, tids](const Reply& reply) {
    if (!reply.data.starts_with('m')) return;
    for (const std::string_view text : split(ByteView(reply.data).substr(1), ',')) {
      const auto id = ThreadId::parse(text);
      if (id && (id->pid == pid_ || !id->qualified)) tids->push_back(id->tid);
      if (tids->size() > kMaxThreads) fail<LinkError>("the stub lists over {} threads", with_commas(kMaxThreads));
    }
  };
  link_.send("QNonStop:0");
  link_.send("qfThreadInfo", collect);
  for (size_t i = 0; i < std::min(expected, kMaxThreads); ++i) link_.send("qsThreadInfo", collect);
  link_.send("QNonStop:1", [tids, done = std::move(done)](const Reply& /*any*/) { done(*tids); });
}

}  // namespace pmp
