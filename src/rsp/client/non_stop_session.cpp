#include "rsp/client/non_stop_session.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "linux/proc_text.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/signal_info.h"

namespace pmp {
namespace {

constexpr int kEveryThread = SessionHold::kAllThreads;
/// For each of the steps before a detach.
constexpr Nanos kDetachPatience = 3 * kSecond;

bool is_for_tracer(const StopReply& stop) {
  return stop.kind == StopReply::Kind::exec || stop.reason == StopReply::Reason::breakpoint ||
         stop.reason == StopReply::Reason::fork || gdb_signal::is_fault(stop.signal);
}

}  // namespace

NonStopSession::NonStopSession(Stub& stub, HoldObserver observer, TraceStopHandler* tracer)
    : Session(stub, std::move(observer)),
      purpose_(tracer != nullptr ? SessionPurpose::tracing : SessionPurpose::sampling),
      tracer_(tracer),
      reports_(link_, [this](StopReply stop, Nanos at) { handle(std::move(stop), at); }) {
  try {
    send_non_stop_signal_lists(stub_, purpose_);
    reports_.list_all();
    link_.wait_for_replies();
    phase_ = Phase::running;
    // gdbserver --attach has held the program since it started, for a time that we can't know.
    if (found_stopped_) tally(StopCause::attach, kEveryThread, now() - stub_.connected_at());
    pid_ = present_process(stub_);
  } catch (const LinkError& error) {
    fail<LinkError>("the link to {} failed at the start: {}; see what gdbserver has printed, and start it again",
                    stub_.options().address, error.what());
  }
}

// Attaching and detaching.

void NonStopSession::send_and_tally(const std::string& request, StopCause cause, Link::OnReply done) {
  begin_hold();
  link_.send(request, [this, cause, asked = now(), done = std::move(done)](const Reply& reply) {
    end_hold();
    if (!reply.failed()) tally(cause, kEveryThread, reply.at - asked - link_.round_trip());
    if (done) done(reply);
  });
}

void NonStopSession::attach(int pid) {
  check_attachable(stub_, pid);
  link_.wait_for_replies();
  pid_ = pid;
  phase_ = Phase::attaching;
  const Reply reply = link_.await([&](Link::OnReply done) {
    send_and_tally(fmt::format("vAttach;{:x}", pid), StopCause::attach, std::move(done));
  });
  if (reply.failed()) {
    pid_ = 0;
    phase_ = Phase::running;
    fail("gdbserver has no permission to attach to process {}; start it as root, or as that process's user", pid);
  }
  // The main thread reports the attach, unless it has exited or is in an uninterruptible sleep.
  link_.wait([this] { return phase_ != Phase::attaching || wait_status_; },
             now() + 200 * kMillisecond + 2 * link_.round_trip());
  link_.wait_for_replies();
}

void NonStopSession::request_start(const std::vector<std::string>& words, Link::OnReply started) {
  link_.send("QStartupWithShell:0");
  link_.send("QDisableRandomization:0");
  std::string request = "vRun";
  for (const std::string& word : words) request += ";" + to_hex(word);
  link_.send(request, std::move(started));
}

void NonStopSession::request_run(const std::vector<std::string>& words, Link::OnReply started) {
  request_start(words, std::move(started));
  // In the same write, so that it is not left stopped if the link fails now.
  link_.send("vCont;c");
}

void NonStopSession::start(const std::vector<std::string>& words, int execs, std::string_view afterwards) {
  wait_status_.reset();
  execs_ = 0;
  execs_until_start_ = execs;
  request_run(words,
              [this](const Reply& reply) { pid_ = StopReply::parse(reply.data).value_or(StopReply{}).thread.pid; });
  link_.call(afterwards);
  if (pid_ == 0) fail("gdbserver could not start {}; see what it has printed", words[0]);
  link_.wait([this] { return new_program_ || wait_status_; }, now() + link_.timeout());
  execs_until_start_ = 0;
  link_.wait_for_replies();
}

void NonStopSession::let_program_begin() {
  if (!new_program_) return;
  continue_thread(*std::exchange(new_program_, std::nullopt), 0, [this](const Reply& /*any*/) { end_hold(); });
  link_.flush();
}

int NonStopSession::start_detached(const std::string& path) {
  const Reply started = link_.await([&](Link::OnReply done) { request_run({path}, std::move(done)); });
  const int pid = StopReply::parse(started.data).value_or(StopReply{}).thread.pid;
  if (pid != 0) link_.call(fmt::format("D;{:x}", pid));
  return pid;
}

bool NonStopSession::start_and_kill(const std::vector<std::string>& words) {
  const Reply started = link_.await([&](Link::OnReply done) { request_start(words, std::move(done)); });
  // A gdbserver that noise has made start afresh names only the thread, whose id is also the process's.
  const int pid = StopReply::parse(started.data).value_or(StopReply{}).thread.tid;
  if (pid != 0) link_.call(fmt::format("vKill;{:x}", pid));
  return pid != 0;
}

void NonStopSession::dismiss_process() {
  link_.wait_for_replies();
  const int pid = std::exchange(pid_, 0);
  if (std::exchange(wait_status_, std::nullopt)) {
    reports_.acknowledge();
  } else {
    link_.send(fmt::format("D;{:x}", pid));
  }
  link_.wait_for_replies();
}

void NonStopSession::follow_missed_exec() {
  // gdbserver may have opened the memory of the old program.
  for (int tries = 0; tries < 4 && std::exchange(missed_exec_, false) && !wait_status_; ++tries) {
    const int pid = pid_;
    detach_from_process();
    attach(pid);
  }
}

void NonStopSession::release_target() {
  tracer_ = nullptr;
  let_program_begin();
  link_.wait_for_replies();
  recover_lost_report();
  link_.wait_for_replies();
  for (const Nanos deadline = now() + kDetachPatience; !jobs_.settled() && !wait_status_ && now() < deadline;) {
    jobs_.poll();
    link_.poll(now() + 10 * kMillisecond);
  }
  files().close_all();
  if (wait_status_) {
    link_.send("vStopped");
    link_.flush();
  } else if (pid_ != 0) {
    detach_from_process();
  }
  if (purpose_ == SessionPurpose::tracing) detach_from_unreported_children();
  pid_ = 0;
}

void NonStopSession::detach_from_process() {
  // At an exec gdbserver forgets a SIGSTOP that it has sent, and after a detach that would stop the program for good.
  // So a program that is known to exec is first brought to a stop with none pending, at the cost of two round trips.
  if (execs_ > 0 && !jobs_.active()) stop_with_no_sigstop_pending();
  link_.wait_for_replies();
  link_.await([this](Link::OnReply done) { request_detach(pid_, std::move(done)); });
}

void NonStopSession::stop_with_no_sigstop_pending() {
  for (const Nanos deadline = now() + kDetachPatience; !wait_status_ && now() < deadline;) {
    const auto report = std::make_shared<std::optional<StopReply>>();
    stop_thread(pid_, {}, [report](const StopReply& stop, Nanos /*at*/) { *report = stop; });
    link_.wait([&] { return report->has_value() || wait_status_; }, now() + kSecond);
    if (!*report) return abandon_stop(pid_);
    const Bytes status = files().read_now(fmt::format("/proc/{}/status", pid_));
    if ((*report)->signal == 0 && !has_signal(signals(), pending_signals(status), gdb_signal::kStop)) {
      return leave_stopped(**report);
    }
    resume(**report, {});
  }
}

void NonStopSession::request_detach(int pid, Link::OnReply done) {
  // A gdbserver that noise has made start afresh would ignore the number, and detach whichever process it has chosen.
  if (purpose_ == SessionPurpose::tracing && link_.repetitions() != 0) stub_.greet_again();
  send_and_tally(fmt::format("D;{:x}", pid), StopCause::detach, std::move(done));
}

void NonStopSession::detach_from_unreported_children() {
  // With no process left, gdbserver ends unless it was told to stay. On a pipe it first waits, in silence, for a
  // program that it has started. The program is free by now, so neither is a failure.
  if (!stub_.stays() && link_.traits().spawned) {
    link_.set_timeout(std::min(link_.timeout(), 500 * kMillisecond + 4 * link_.round_trip()));
  }
  try {
    // A fork in the last moment leaves its child held, and its report is discarded. It has no breakpoints.
    std::set<int> freed{0};
    for (int child = 0; freed.insert(child = present_process(stub_)).second;) detach_child(child);
    // A report that is left unacknowledged outlives the connection, and crashes gdbserver 13 for the next client.
    discard_stop_reports(link_);
  } catch (const LinkError&) {
    if (stub_.stays()) throw;
  }
}

void NonStopSession::detach_blindly() { link_.send_last(fmt::format("D;{:x}", pid_)); }

// Reports of stops.

bool NonStopSession::recover_lost_report() {
  if (!has_lost_report() || !link_.is_idle() || is_handling_stop()) return false;
  listed_for_tracer_.clear();
  reports_.list_all(
      [this, since = now()](const Reply& first) { tally(StopCause::signal, kEveryThread, first.at - since); });
  return true;
}

void NonStopSession::handle(StopReply stop, Nanos at) {
  if (phase_ == Phase::connecting && ++reports_at_start_ > kMaxThreads) {
    fail<LinkError>("it reports over {} stopped threads", with_commas(kMaxThreads));
  }
  if (stop.kind == StopReply::Kind::ended) return handle_exit(stop, at);
  const bool repeated = reports_.is_listing() && listed_for_tracer_.contains(stop.thread.tid);
  if (stop.thread.tid == 0 || repeated) return reports_.acknowledge();
  if (!stop.thread.qualified) {
    // Noise in a checksum makes gdbserver start afresh. It forgets which events to report, and to mark breakpoints.
    stop.thread = thread_id(stop.thread.tid);
    stub_.greet_again();
    if (purpose_ == SessionPurpose::tracing && stop.signal == gdb_signal::kTrap) {
      stop.reason = StopReply::Reason::breakpoint;
    }
  }

  begin_hold();
  forget_thread(stop.thread.tid);
  found_stopped_ |= phase_ == Phase::connecting;
  // Only the main thread reports an attach.
  const bool is_main = stop.thread.tid == pid_;
  const Phase phase = phase_ == Phase::attaching && !is_main ? Phase::running : phase_;
  if (phase == Phase::attaching) phase_ = Phase::running;

  const bool is_exec = stop.kind == StopReply::Kind::exec;
  if (is_exec && execs_until_start_ > 0) {
    if (--execs_until_start_ > 0) {
      stop.signal = 0;
      return resume(stop, {});
    }
    new_program_ = stop.thread;
    return reports_.acknowledge();
  }
  if (is_exec && (pid_ == 0 || stop.thread.pid == pid_)) ++execs_;
  // gdbserver reports these events as traps, which the program never got.
  if (is_exec || stop.reason == StopReply::Reason::fork || stop.reason == StopReply::Reason::vfork_done)
    stop.signal = 0;
  if (gdb_signal::stops_job(stop.signal)) return jobs_.examine(stop, at);
  const bool plain_trap = stop.signal == gdb_signal::kTrap && stop.reason == StopReply::Reason::signal;
  if (plain_trap && (phase != Phase::running || purpose_ == SessionPurpose::tracing)) {
    return examine_trap(stop, at, phase);
  }
  if (stop.signal == gdb_signal::kContinue) jobs_.note_continue();
  pass_on(stop, at);
}

void NonStopSession::handle_exit(const StopReply& stop, Nanos at) {
  const bool is_ours = stop.thread.pid == pid_ || stop.thread.pid == 0;
  if (is_ours) wait_status_ = stop.wait_status;
  if (tracer_ != nullptr) tracer_->on_stop(stop, at);
  // The last process's end waits for the detach: some versions of gdbserver end with it, and files are still needed.
  if (!is_ours || (tracer_ != nullptr && tracer_->follows_children())) reports_.acknowledge();
}

void NonStopSession::examine_trap(const StopReply& stop, Nanos at, Phase phase) {
  select(stop.thread);
  link_.send(kReadSignalInfo, [this, stop, at, phase](const Reply& reply) {
    if (reply.damaged) fail<LinkError>("the description of a signal arrived damaged");
    // gdbserver reports a launch and an attach as a trap. And the kernel sends one, as if from the program itself, if
    // an exec is under way at the attach. Passing those on would kill the program.
    const SignalInfo info = signal_info(reply);
    const bool after_exec = phase != Phase::running && info.signal == gdb_signal::kTrap &&
                            info.code == SignalInfo::kByKill && info.is_from(stop.thread.pid);
    StopReply answer = stop;
    if (after_exec || info.signal != gdb_signal::kTrap) answer.signal = 0;
    if (after_exec && purpose_ == SessionPurpose::tracing) {
      answer.kind = StopReply::Kind::exec;
    } else if (after_exec && phase == Phase::attaching) {
      missed_exec_ = true;
      ++execs_;
    }
    pass_on(answer, at);
  });
}

void NonStopSession::pass_on(const StopReply& stop, Nanos at) {
  if (purpose_ == SessionPurpose::tracing && is_for_tracer(stop)) return pass_to_tracer(stop, at);
  if (pass_to_waiter(stop, at)) return;
  resume(stop, [this, tid = stop.thread.tid, at, part_of_attach = phase_ == Phase::connecting](const Reply& reply) {
    if (!part_of_attach) tally(StopCause::signal, tid, reply.at - at);
  });
}

bool NonStopSession::pass_to_waiter(const StopReply& stop, Nanos at) {
  auto waiter = awaited_.extract(stop.thread.tid);
  if (!waiter) return false;
  end_hold();
  waiter.mapped()(stop, at);
  return true;
}

void NonStopSession::pass_to_tracer(StopReply stop, Nanos at) {
  if (tracer_ == nullptr) {
    // The breakpoints are gone, and the detach resumes the thread. What may be left of one must not be delivered.
    if (stop.signal == gdb_signal::kTrap || stop.signal == gdb_signal::kIllegal) stop.signal = 0;
    if (!pass_to_waiter(stop, at)) leave_stopped(stop);
    return;
  }
  if (reports_.is_listing()) listed_for_tracer_.insert(stop.thread.tid);
  // A tracer resumes each thread by name, so the next report need not wait for that.
  end_hold();
  reports_.acknowledge();
  tracer_->on_stop(stop, at);
}

// Stopping and resuming.

void NonStopSession::stop_thread(int tid, Link::OnReply asked, OnStop stopped) {
  begin_hold();
  awaited_[tid] = std::move(stopped);
  unreported_.insert(tid);
  link_.send("vCont;t:" + thread_id(tid).text(), std::move(asked));
}

void NonStopSession::abandon_stop(int tid) {
  if (awaited_.erase(tid) != 0) end_hold();
}

void NonStopSession::leave_stopped(const StopReply& stop) {
  abandon_stop(stop.thread.tid);
  end_hold();
  reports_.acknowledge();
}

void NonStopSession::resume(const StopReply& stop, Link::OnReply done) {
  // gdbserver ignores a resume until the stop is acknowledged, and once it is, a batch's resume of all threads would
  // drop the signal. So the two go together.
  reports_.acknowledge();
  continue_thread(stop.thread, stop.signal, [this, done = std::move(done)](const Reply& reply) {
    end_hold();
    if (done) done(reply);
  });
}

void NonStopSession::continue_thread(ThreadId thread, int signal, Link::OnReply done) {
  const std::string action = signal == 0 ? "c" : fmt::format("C{:02x}", signal);
  link_.send(fmt::format("vCont;{}:{}", action, thread.text()), std::move(done));
  // A stop that went to the tracer has used up the request of whoever still waits for this thread.
  if (purpose_ == SessionPurpose::tracing && awaited_.contains(thread.tid)) link_.send("vCont;t:" + thread.text());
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
