#include "target/remote/session.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "target/proc_text.h"
#include "target/remote/signal_info.h"

namespace pmp {
namespace {

/// For the connection and for the first reply, each. A port that is silent is thus reported within 5 s.
constexpr Nanos kGreetingTimeout = 4 * kSecond;
constexpr size_t kMaxThreads = 100'000;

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

Session::Session(const std::string& address, Nanos timeout, CaptureQueue& queue)
    : queue_(queue), link_(connect_to(address, now() + kGreetingTimeout), kGreetingTimeout) {
  const Nanos connected = now();
  greet(address);
  link_.set_timeout(timeout);
  files_.emplace(link_, packet_size_);
  try {
    resume_at_start(connected);
  } catch (const LinkError& error) {
    fail<LinkError>("the link to {} failed at the start: {}; see what gdbserver has printed, and start it again",
                    address, error.what());
  }
}

void Session::greet(const std::string& address) {
  Bytes features;
  try {
    features = link_.call("qSupported:multiprocess+;exec-events+;xmlRegisters=i386").data;
  } catch (const LinkError& error) {
    if (!link_.noise().empty()) {
      fail<LinkError>("{} does not speak the GDB remote protocol (it said \"{}\"); check the port", address,
                      printable(trim(cut(link_.noise(), '\n').first)));
    }
    fail<LinkError>("{} did not answer as a gdbserver ({}); check the port, and that no other debugger is connected",
                    address, error.what());
  }
  const std::vector<std::string_view> list = split(features, ';');
  for (const std::string_view feature : list) {
    if (feature.starts_with("PacketSize="))
      packet_size_ = parse_integer<uint32_t>(cut(feature, '=').second, 16).value_or(0);
  }
  if (packet_size_ == 0) fail<LinkError>("{} does not speak the GDB remote protocol; check the port", address);
  packet_size_ = std::clamp<size_t>(packet_size_, 256, kMaxPacket / 4);
  const auto offers = [&](std::string_view feature) {
    return std::find(list.begin(), list.end(), feature) != list.end();
  };
  if (!offers("QNonStop+") || !offers("multiprocess+") || !link_.call("QStartNoAckMode").ok()) {
    link_.send("D");
    link_.poll(now() + kSecond);
    fail("the stub at {} has no non-stop mode, without which pmp can't sample safely; use gdbserver on Linux", address);
  }
  link_.stop_acknowledging();
}

void Session::resume_at_start(Nanos connected) {
  link_.on_notification([this](const Reply& event) {
    if (event.damaged) fail<LinkError>("a report of a stop arrived damaged");
    if (event.data.starts_with("Stop:")) handle({event.data.substr(5), event.at});
  });
  link_.send("QPassSignals:" + signal_list(true));
  link_.send("QProgramSignals:" + signal_list(false));
  // If an earlier client was killed, a thread may be stopped with nothing to report yet, and non-stop mode's `?` would
  // crash gdbserver. All-stop mode's gives every thread a status.
  link_.send("QNonStop:0");
  link_.send("?");
  link_.send("QNonStop:1");
  link_.send("?", [this](const Reply& reply) { handle(reply); });
  link_.wait_for_replies();
  starting_ = false;
  // gdbserver --attach has held the program since it started, for a time that we can't know.
  if (found_stopped_) tally(Hold::Cause::attach, Hold::kAllThreads, now() - connected);
  const Reply first = link_.call("qfThreadInfo");
  if (first.data.starts_with('m'))
    pid_ = ThreadId::parse(cut(ByteView(first.data).substr(1), ',').first).value_or(ThreadId{}).pid;
}

void Session::tally(Hold::Cause cause, int tid, Nanos length) {
  queue_.put(Hold{cause, tid, std::max(length, kMicrosecond), time_, "", pid_});
}

Reply Session::call_and_tally(const std::string& request, Hold::Cause cause) {
  link_.wait_for_replies();
  const Nanos asked = now();
  begin_hold();
  Reply reply = link_.call(request);
  end_hold();
  if (!reply.failed()) tally(cause, Hold::kAllThreads, reply.at - asked - link_.round_trip());
  return reply;
}

void Session::keep_stub() { link_.call("!"); }

void Session::attach(int pid) {
  const Bytes status = files_->read_now(fmt::format("/proc/{}/status", pid));
  const std::string_view tracer = proc_field(status, "TracerPid");
  if (status.empty()) fail("no such process on the target: {}; look for it there with ps, or give --name", pid);
  if (tracer != "0") fail("process {} on the target is already traced by process {}; detach that first", pid, tracer);
  if (proc_field(status, "State").starts_with('T')) {
    fail("process {} on the target is stopped, and gdbserver would set it running; continue it first with kill -CONT",
         pid);
  }
  pid_ = pid;
  attaching_ = true;
  if (call_and_tally(fmt::format("vAttach;{:x}", pid), Hold::Cause::attach).failed()) {
    pid_ = 0;
    fail("gdbserver has no permission to attach to process {}; start it as root, or as that process's user", pid);
  }
  // The main thread reports the attach, unless it has exited or is in an uninterruptible sleep.
  link_.wait([this] { return !attaching_ || wait_status_; }, now() + 200 * kMillisecond + 2 * link_.round_trip());
  link_.wait_for_replies();
}

void Session::detach() {
  link_.wait_for_replies();
  for (const Nanos deadline = now() + 3 * kSecond; !jobs_.settled() && !wait_status_ && now() < deadline;) {
    jobs_.poll();
    link_.poll(now() + 10 * kMillisecond);
  }
  files_->close_all();
  if (wait_status_) {
    link_.send("vStopped");
    link_.flush();
  } else if (pid_ != 0) {
    let_go();
  }
  pid_ = 0;
}

void Session::let_go() {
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
    const Bytes status = files_->read_now(fmt::format("/proc/{}/status", pid_));
    clean = (*report)->signal == 0 && (pending_signals(status) >> (SIGSTOP - 1) & 1) == 0;
    clean ? leave_stopped(**report) : resume(**report, {});
  }
  call_and_tally(fmt::format("D;{:x}", pid_), Hold::Cause::detach);
}

void Session::detach_blindly() {
  link_.send(fmt::format("D;{:x}", pid_));
  link_.flush();
}

void Session::acknowledge() {
  link_.send("vStopped", [this](const Reply& next) {
    if (next.damaged) fail<LinkError>("a report of a stop arrived damaged");
    handle(next);
  });
}

void Session::handle(const Reply& event) {
  auto stop = StopReply::parse(event.data);
  if (!stop) return;
  if (stop->kind == StopReply::Kind::ended && (stop->thread.pid == pid_ || stop->thread.pid == 0)) {
    // Left unacknowledged for now: some versions of gdbserver end with their last process, and files are still needed.
    wait_status_ = stop->wait_status;
    return;
  }
  if (stop->thread.tid == 0) return acknowledge();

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

void Session::pass_on(const StopReply& stop, Nanos at) {
  if (auto waiter = awaited_.extract(stop.thread.tid)) {
    end_hold();
    return waiter.mapped()(stop, at);
  }
  resume(stop, [this, tid = stop.thread.tid, at, counted = starting_](const Reply& reply) {
    if (!counted) tally(Hold::Cause::signal, tid, reply.at - at);
  });
}

void Session::examine_trap(const StopReply& stop, Nanos at) {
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

void Session::follow_missed_exec() {
  // gdbserver may have opened the memory of the old program.
  for (int tries = 0; tries < 4 && std::exchange(missed_exec_, false) && !wait_status_; ++tries) {
    const int pid = pid_;
    let_go();
    attach(pid);
  }
}

void Session::leave_stopped(const StopReply& stop) {
  abandon_stop(stop.thread.tid);
  end_hold();
  acknowledge();
}

void Session::continue_thread(ThreadId thread, int signal, Link::OnReply done) {
  const std::string action = signal == 0 ? "c" : fmt::format("C{:02x}", signal);
  link_.send(fmt::format("vCont;{}:{}", action, thread.text()), std::move(done));
}

void Session::stop_thread(int tid, Link::OnReply asked, OnStop stopped) {
  begin_hold();
  awaited_[tid] = std::move(stopped);
  unanswered_.insert(tid);
  link_.send("vCont;t:" + thread_id(tid).text(), std::move(asked));
}

void Session::abandon_stop(int tid) {
  if (awaited_.erase(tid) != 0) end_hold();
}

void Session::resume(const StopReply& stop, Link::OnReply done) {
  // gdbserver ignores a resume until the stop is acknowledged, and once it is, any resume would drop the signal. So
  // the two go together.
  acknowledge();
  continue_thread(stop.thread, stop.signal, [this, done = std::move(done)](const Reply& reply) {
    end_hold();
    if (done) done(reply);
  });
}

Bytes Session::read_object(const std::string& object, const std::string& annex) {
  constexpr size_t kLargestObject = 4 << 20;
  Bytes content;
  for (int requests = 0; content.size() < kLargestObject && requests < 4096; ++requests) {
    const Reply reply =
        link_.call(fmt::format("qXfer:{}:read:{}:{:x},{:x}", object, annex, content.size(), files_->chunk_size()));
    if (reply.damaged) continue;
    if (reply.failed()) return {};
    content += unescape_binary(ByteView(reply.data).substr(1));
    if (reply.data[0] != 'm' || reply.data.size() == 1) return content;
  }
  fail("the stub's {} has no end; check that this is a gdbserver", object);
}

Description Session::describe() {
  link_.send(fmt::format("Hgp{:x}.0", pid_));
  return Description::load([this](const std::string& name) { return read_object("features", name); });
}

void Session::list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) {
  // qXfer:threads would stop every thread. This gives one thread a reply, and gdbserver crashes if the thread
  // that it has got to ends between two requests. In all-stop mode it handles no events, and stops nothing either.
  const auto tids = std::make_shared<std::vector<int>>();
  const auto collect = [this, tids](const Reply& reply) {
    if (!reply.data.starts_with('m')) return;
    for (const std::string_view text : split(ByteView(reply.data).substr(1), ',')) {
      const auto id = ThreadId::parse(text);
      if (id && id->pid == pid_ && tids->size() < kMaxThreads) tids->push_back(id->tid);
    }
  };
  link_.send("QNonStop:0");
  link_.send("qfThreadInfo", collect);
  for (size_t i = 0; i < std::min(expected, kMaxThreads); ++i) link_.send("qsThreadInfo", collect);
  link_.send("QNonStop:1", [tids, done = std::move(done)](const Reply& /*any*/) { done(*tids); });
}

void Session::read_memory(Range range, const std::function<void(MemoryCopy)>& done) {
  const auto copy = std::make_shared<MemoryCopy>(MemoryCopy{range.start, {}});
  if (range.empty()) return done(*copy);
  // gdbserver does not check the length, and a longer one would overrun its buffer.
  const uint64_t step = (packet_size_ - 1) / 2 & ~uint64_t{15};
  for (uint64_t offset = 0; offset < range.size(); offset += step) {
    const uint64_t size = std::min(step, range.size() - offset);
    const bool last = offset + size == range.size();
    link_.send(fmt::format("m{:x},{:x}", range.start + offset, size),
               [copy, offset, size, done = last ? done : nullptr](const Reply& reply) {
                 if (copy->bytes.size() == offset && !reply.failed()) {
                   copy->bytes += from_hex(ByteView(reply.data).substr(0, 2 * size)).value_or("");
                 }
                 if (done) done(std::move(*copy));
               });
  }
}

}  // namespace pmp
