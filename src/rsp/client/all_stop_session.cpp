#include "rsp/client/all_stop_session.h"

#include "base/text.h"
#include "base/units.h"
#include "linux/proc_text.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/signal_lists.h"

namespace pmp {

AllStopSession::AllStopSession(Stub& stub, HoldObserver observer) : Session(stub, std::move(observer)) {
  stub_.on_event([this](const Reply& event) { handle(event); });
  if (stub_.offers("QNonStop+")) link_.send("QNonStop:0");
  const Reply first = link_.call("?");
  is_process_ = stub_.serves_a_process() || stub_.offers("QPassSignals+");
  serves_files_ = is_process_ && files().are_served();
  take_first_stop(first, stub_.connected_at(), Attachment::by_the_stub);
  if (is_process_ && stub_.offers("QPassSignals+")) send_all_stop_signal_list(stub_, interrupt_signal());
}

int AllStopSession::interrupt_signal() const {
  return stub_.has_native_signals() ? gdb_signal::kStop : gdb_signal::kInterrupt;
}

void AllStopSession::take_first_stop(const Reply& reply, Nanos since, Attachment attachment) {
  stop_ = StopReply::parse(reply.data).value_or(StopReply{});
  // A probe may answer `?` in its own way, and has its core all the same.
  const bool has_target = is_process_ ? stop_.thread.tid != 0 : stop_.kind != StopReply::Kind::ended;
  if (!has_target) return;
  attachment_ = attachment;
  begin_hold();
  held_since_ = since;
  stop_.signal = 0;
  qualified_ids_ = stop_.thread.qualified;
  pid_ = is_process_ ? stop_.thread.pid : 1;
  if (!is_process_ || stop_.thread.qualified) return;
  const Bytes status = files().read_now(fmt::format("/proc/{}/status", stop_.thread.tid));
  pid_ = parse_integer<int>(proc_field(status, "Tgid")).value_or(pid_);
}

void AllStopSession::attach(int pid) {
  if (is_process_) check_attachable(stub_, pid);
  const Nanos asked = now();
  const Reply reply = link_.call(fmt::format("vAttach;{:x}", pid));
  if (!reply.failed()) take_first_stop(reply, asked, Attachment::by_pmp);
  if (attachment_ != Attachment::none) return;
  if (is_process_) fail("the stub has no permission to attach to process {}; start it as root", pid);
  fail("the probe has no target number {}; have it look for one first, as with --monitor swdp_scan", pid);
}

void AllStopSession::handle(const Reply& event) {
  if (state_ == State::held || state_ == State::unattended) return;
  if (event.damaged && is_process_) fail<LinkError>("a report of a stop arrived damaged");
  // Semihosting: the firmware calls on the host's files, and is told that there are none (ENOSYS).
  if (event.data.starts_with('F')) return link_.send_unanswered("F-1,58");
  auto stop = StopReply::parse(event.data);
  if (!stop) return;
  if (stop->kind == StopReply::Kind::ended) {
    if (state_ != State::running) end_hold();
    state_ = State::held;
    const bool native = stub_.has_native_signals() && event.data[0] == 'X';
    const int usual = gdb_signal::to_linux(signal_to_gdb(signals(), stop->signal));
    wait_status_ = !native ? stop->wait_status : usual != 0 ? usual : stop->signal;
    return;
  }
  if (stop->kind == StopReply::Kind::exec) ++execs_;
  const int signal = stub_.has_native_signals() ? signal_to_gdb(signals(), stop->signal) : stop->signal;
  // An emulator sends its program no signal for an interrupt, and may report that as a trap.
  const bool is_emulated_interrupt = !serves_files_ && state_ != State::running && signal == gdb_signal::kTrap;
  const bool ours = !is_process_ || signal == interrupt_signal() || is_emulated_interrupt;
  // lldb-server reports a SIGSTOP for an interrupt that came too late, and can't leave a job stopped anyway.
  if (!is_process_ || stop->kind == StopReply::Kind::exec || (ours && stub_.has_native_signals())) stop->signal = 0;
  if (state_ == State::running || !ours) return pass_on(*stop);
  own_stops_in_a_row_ = contains(event.data.substr(0, 3), "05") ? own_stops_in_a_row_ : 0;
  stop_ = *stop;
  stop_.signal = 0;
  held_since_ = stub_.polls_for_interrupts() ? event.at : std::min(held_since_, event.at);
  state_ = state_ == State::halting_with_resume ? State::running : State::held;
}

void AllStopSession::pass_on(const StopReply& stop) {
  constexpr int kMostOwnStops = 50;
  if (!is_process_ && ++own_stops_in_a_row_ > kMostOwnStops) {
    state_ = State::held;
    begin_hold();
    held_since_ = now();
    fail(
        "the firmware keeps stopping by itself, as at a breakpoint or a fault that the probe catches; see where with "
        "gdb");
  }
  send_resume(stop);
  tally(StopCause::signal, SessionHold::kAllThreads, link_.round_trip());
  // gdbserver's SIGINT is still to come. lldb-server has taken this stop for the one that was asked for.
  if (state_ == State::halting && stub_.has_native_signals()) link_.send_byte('\x03');
}

void AllStopSession::send_resume(const StopReply& stop) {
  // Not every probe has vCont. In Renode, `c` resumes only one of the cores.
  if (!is_process_ && (stub_.is_emulator() || !stub_.offers("vContSupported+"))) return link_.send_unanswered("c");
  // Nor has every stub for a single program, such as valgrind's.
  if (is_process_ && !serves_files())
    return link_.send_unanswered(stop.signal == 0 ? "c" : fmt::format("C{:02x}", stop.signal));
  link_.send_unanswered(stop.signal == 0 ? "vCont;c"
                                         : fmt::format("vCont;C{:02x}:{};c", stop.signal, stop.thread.text()));
}

bool AllStopSession::halt() {
  if (state_ != State::running) return !wait_status_;
  link_.wait_for_replies();
  if (wait_status_) return false;
  begin_hold();
  state_ = State::halting;
  // A probe may be slow to report the halt, so the hold is counted from when the request got there.
  held_since_ = now() + link_.round_trip();
  const Nanos deadline = now() + link_.timeout();
  // A second SIGINT would reach a process. For a core, a request that the line has lost can be repeated. So can one
  // that pyOCD has dropped, as it does if it has yet to get to the resume before.
  Nanos patience = (link_.traits().noisy || stub_.is_pyocd()) && !is_process_ ? 500 * kMillisecond : kNever;
  // An emulator sends no signal. Valgrind drops a request that it reads together with the resume before.
  if (is_process_ && !serves_files_) patience = 50 * kMillisecond + link_.round_trip();
  do {
    link_.send_byte('\x03');
    if (link_.wait([this] { return state_ == State::held; }, std::min(deadline, now() + patience))) {
      return !wait_status_;
    }
  } while (now() < deadline);
  fail<LinkError>("the stub did not stop its target within {} of an interrupt, which some simulators can't do at all",
                  format_duration(link_.timeout()));
}

Nanos AllStopSession::resume(StopCause cause) {
  if (wait_status_) return 0;
  // The last reply has come the same way as the report of the stop. Without one, the resume is still on its way.
  const Nanos unseen = link_.is_idle() && !link_.in_lockstep() ? link_.round_trip() : 0;
  send_resume(stop_);
  state_ = State::running;
  link_.wait_for_replies();
  end_hold();
  const Nanos hold = std::max(now() - held_since_ + unseen, kMicrosecond);
  tally(cause, SessionHold::kAllThreads, hold);
  return hold;
}

Nanos AllStopSession::halt_for(const std::function<void()>& queue_requests) {
  begin_hold();
  state_ = State::halting_with_resume;
  held_since_ = kNever;
  link_.send_byte('\x03');
  queue_requests();
  send_resume(stop_);
  link_.wait_for_replies();
  if (wait_status_) return 0;
  state_ = State::running;
  end_hold();
  const Nanos hold = std::max(now() - held_since_, kMicrosecond);
  tally(StopCause::sample, SessionHold::kAllThreads, hold);
  return hold;
}

void AllStopSession::run_unattended(StopCause cause) {
  // pyOCD answers while the core runs only in non-stop mode.
  if (!stub_.is_pyocd() || !link_.call("QNonStop:1").ok()) return static_cast<void>(resume(cause));
  link_.call("vCont;c");
  state_ = State::unattended;
  end_hold();
  tally(cause, SessionHold::kAllThreads, now() - held_since_);
}

std::string AllStopSession::detach_request() const {
  return is_process_ && qualified_ids_ ? fmt::format("D;{:x}", pid_) : "D";
}

void AllStopSession::leave_core_running() {
  // While its all-stop resume goes on, pyOCD before 0.40 misses the end of the connection, and serves nobody again.
  if (stub_.is_pyocd() && state_ == State::running && !halt()) return;
  if (state_ == State::held) {
    if (!undo_.empty()) link_.send(undo_);
    run_unattended(StopCause::detach);
  }
  // probe-rs, the one probe with this feature, ends if a client goes without a word. It needs no halt for that.
  if (!stub_.offers("multiprocess+") || stub_.is_emulator()) return;
  const auto answered = std::make_shared<bool>(false);
  link_.send("D;1", [answered](const Reply& /*any*/) { *answered = true; });
  link_.wait([&] { return *answered; }, now() + 200 * kMillisecond);
}

void AllStopSession::release_target() {
  const Attachment attachment = std::exchange(attachment_, Attachment::none);
  if (attachment == Attachment::none || wait_status_) return;
  // OpenOCD does not resume at a detach, and J-Link may not know it. All leave a running core alone when the client
  // goes.
  if (!is_process_ && (attachment == Attachment::by_the_stub || stub_.options().no_halt)) {
    return leave_core_running();
  }
  if (!halt()) return;
  files().close_all();
  link_.call(detach_request());
  end_hold();
  tally(StopCause::detach, SessionHold::kAllThreads, now() - held_since_);
  pid_ = 0;
}

void AllStopSession::detach_blindly() {
  // Any byte would stop some targets that are running.
  if (!may_hold()) return;
  if (!undo_.empty()) link_.send_last(undo_);
  link_.send_last(is_process_ ? detach_request() : "c");
}

void AllStopSession::list_threads(size_t /*expected*/, std::function<void(const std::vector<int>&)> done) {
  std::vector<int> tids;
  for (const std::string& text : stub_.list_threads(kMaxThreads)) {
    if (const auto id = ThreadId::parse(text)) tids.push_back(id->tid);
  }
  done(tids);
}

}  // namespace pmp
