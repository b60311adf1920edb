#include "target/remote/session.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "target/proc_text.h"

namespace pmp {
namespace {

/// For the connection and for the first reply, each. A port that is silent is thus reported within 5 s.
constexpr Nanos kGreetingTimeout = 4 * kSecond;
constexpr size_t kMaxThreads = 100'000;

/// The signals that stop a job come to us, as gdbserver would not let them have their effect. SIGTRAP always does.
/// A SIGSTOP that gdbserver still has when it detaches is most likely its own, and is not delivered.
std::string signal_list(bool for_passing) {
  std::vector<std::string> numbers;
  for (int signal = 1; signal <= gdb_signal::kHighest; ++signal) {
    const bool ours =
        for_passing ? signal == gdb_signal::kTrap || gdb_signal::stops_job(signal) : signal == gdb_signal::kStop;
    if (!ours && gdb_signal::to_linux(signal) != 0) numbers.push_back(fmt::format("{:x}", signal));
  }
  return join(numbers, ";");
}

/// gdbserver reports a launch and an attach as a trap. And when a resume overtakes one of its own SIGSTOPs, it reports
/// that as the program's; passing it on would leave the program stopped for good.
bool is_of_the_stub(const StopReply& stop, Bytes siginfo) {
  siginfo.resize(20);
  const auto field = [&](size_t offset) { return sign_extend(load_number(&siginfo[offset], 4), 32); };
  const int64_t code = field(8);
  if (stop.signal == gdb_signal::kTrap) return field(0) != SIGTRAP || code == SI_USER;
  const bool raised = field(12) == stop.thread.pid || field(16) == stop.thread.pid;  // The sender, in 32 or 64 bits.
  return stop.signal == gdb_signal::kStop && (code == SI_KERNEL || (code == SI_TKILL && !raised));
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
  if (call_and_tally(fmt::format("vAttach;{:x}", pid), Hold::Cause::attach).failed()) {
    fail("gdbserver has no permission to attach to process {}; start it as root, or as that process's user", pid);
  }
  pid_ = pid;
}

void Session::detach() {
  link_.wait_for_replies();
  files_->close_all();
  if (wait_status_) {
    link_.send("vStopped");
    link_.flush();
  } else if (pid_ != 0) {
    call_and_tally(fmt::format("D;{:x}", pid_), Hold::Cause::detach);
  }
  pid_ = 0;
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
  const bool doubtful = gdb_signal::stops_job(stop->signal) || (starting_ && stop->signal == gdb_signal::kTrap);
  doubtful ? examine(*stop, event.at) : pass_on(*stop, event.at);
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

void Session::examine(const StopReply& stop, Nanos at) {
  ++deciding_;
  select(stop.thread);
  link_.send("qXfer:siginfo:read::0,14", [this, stop, at](const Reply& reply) {
    --deciding_;
    if (reply.damaged) fail<LinkError>("the description of a signal arrived damaged");
    // A stopping signal is reported twice: on its way to the program, and for each thread when it takes effect. Only
    // the first has a siginfo. After the second, the thread must stay as it is until someone sends SIGCONT.
    if (reply.failed() && gdb_signal::stops_job(stop.signal)) {
      end_hold();
      job_stopped_.insert(stop.thread.tid);
      return acknowledge();
    }
    StopReply answer = stop;
    if (reply.failed() || is_of_the_stub(stop, unescape_binary(ByteView(reply.data).substr(1)))) answer.signal = 0;
    // gdbserver would take the threads' stops for those of a sample that came now, and resume them.
    if (gdb_signal::stops_job(answer.signal)) quiet_until_ = now() + 200 * kMillisecond + 2 * link_.round_trip();
    pass_on(answer, at);
  });
}

void Session::check_for_continue() {
  if (job_stopped_.empty() || std::exchange(checking_continue_, true)) return;
  files_->read_whole(fmt::format("/proc/{}/status", pid_), [this](const std::optional<Bytes>& status) {
    checking_continue_ = false;
    if ((pending_signals(status.value_or("")) >> (SIGCONT - 1) & 1) == 0) return;
    job_stopped_.clear();
    link_.send("vCont;c");
  });
}

void Session::stop_thread(int tid, Link::OnReply asked, OnStop stopped) {
  begin_hold();
  awaited_[tid] = std::move(stopped);
  link_.send("vCont;t:" + thread_id(tid).text(), std::move(asked));
}

void Session::abandon_stop(int tid) {
  if (awaited_.erase(tid) != 0) end_hold();
}

void Session::resume(const StopReply& stop, Link::OnReply done) {
  // gdbserver ignores a resume until the stop is acknowledged, and once it is, any resume would drop the signal. So
  // the two go together.
  acknowledge();
  const std::string action = stop.signal == 0 ? "c" : fmt::format("C{:02x}", stop.signal);
  link_.send(fmt::format("vCont;{}:{}", action, stop.thread.text()),
             [this, done = std::move(done)](const Reply& reply) {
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
