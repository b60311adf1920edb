// Breakpoints are written with M and not set with Z0. gdbserver removes neither kind when its client is gone, and
// leaves it to the client to get past both.

#include <deque>
#include <set>
#include <thread>

#include "arch/detour.h"
#include "base/text.h"
#include "linux/proc_text.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/signal_info.h"
#include "trace/debuggee.h"
#include "trace/stub_connection.h"

namespace pmp {
namespace {

class RemoteDebuggee final : public Debuggee {
 public:
  explicit RemoteDebuggee(RemoteOptions remote) : remote_(std::move(remote)) {
    try {
      connect();
    } catch (const LinkError&) {
      throw;
    } catch (const Error&) {
      if (pid_ != 0) link().call(fmt::format("D;{:x}", pid_));
      throw;
    }
  }

  int pid() const override { return pid_; }
  const Arch& arch() const override { return description_->layout.arch(); }

  std::optional<TraceEvent> next(Nanos deadline) override {
    check_line();
    if (!job_stopped_.empty() && (pending_signals(proc_file(0, "status")) >> (SIGCONT - 1) & 1) != 0) continue_job();
    link().wait([this] { return !held_.empty() || wait_status; }, deadline);
    if (held_.empty()) return link().poll(std::min(deadline, now() + kMillisecond)), std::nullopt;
    current_ = std::move(held_.front());
    held_.pop_front();
    TraceEvent& event = current_.event;
    live_thread_ = event.thread.pid == pid_ ? event.thread.tid : pid_;
    if (event.kind == TraceEvent::Kind::exec) {
      programs_served_ = current_.program;
      try {
        describe();
      } catch (const LinkError&) {
        throw;
      } catch (const Error& error) {
        event.refusal = error.what();
      }
    }
    if (event.kind == TraceEvent::Kind::exec || event.kind == TraceEvent::Kind::child) return event;
    const auto registers = description_->layout.decode(current_.block);
    if (!registers) return std::nullopt;  // The thread has been killed.
    event.registers = *registers;
    if (event.kind == TraceEvent::Kind::breakpoint && is_behind_breakpoint(registers->pc)) --event.registers.pc;
    return event;
  }

  void resume(const Registers* registers, bool deliver) override {
    const TraceEvent& event = current_.event;
    live_thread_ = pid_;
    // After another thread's exec, this id may stand for the new program.
    if (current_.program != programs_ && event.thread.pid == pid_) return;
    Registers behind = event.registers;
    if (deliver && event.kind == TraceEvent::Kind::breakpoint && arch().is_x86()) {
      ++behind.pc;  // gdbserver has put it back, taking the program's own breakpoint for ours.
      registers = &behind;
    }
    if (registers != nullptr && change_registers(description_->layout, *registers, current_.block)) {
      link().send("Hg" + event.thread.text());
      link().send("G" + to_hex(current_.block));
    }
    go_on(event.thread, deliver ? current_.signal : 0);
    link().flush();
  }

  void resume_child(int child, bool follow) override {
    has_forked_ = true;
    if (!follow) return let_go(child);
    guests_.insert(child);
    go_on({child, child}, 0);
  }

  bool follows(int child) const override { return guests_.contains(child); }

  std::vector<Bytes> read(int process, const std::vector<Range>& ranges) override {
    const auto contents = std::make_shared<std::vector<Bytes>>(ranges.size());
    const auto selected = select_process(process);
    for (size_t i = 0; i < ranges.size(); ++i) {
      for (uint64_t offset = 0; offset < ranges[i].size(); offset += stub_->files().chunk_size()) {
        const uint64_t size = std::min<uint64_t>(stub_->files().chunk_size(), ranges[i].size() - offset);
        link().send(fmt::format("m{:x},{:x}", ranges[i].start + offset, size), checked([=](const Reply& reply) {
                      if (*selected && !reply.failed() && (*contents)[i].size() == offset)
                        (*contents)[i] += from_hex(ByteView(reply.data).substr(0, 2 * size)).value_or("");
                    }));
      }
    }
    await_own_replies();
    return *contents;
  }

  bool write(int process, const std::vector<std::pair<Address, Bytes>>& changes) override {
    if (changes.empty()) return true;
    if (process == pid_ && programs_served_ != programs_) return false;
    const auto all = select_process(process);
    for (const auto& [address, bytes] : changes) {
      if (arch().is_x86() && bytes == breakpoint_instruction(arch(), false)) x86_breakpoints_.insert(address);
      link().send(fmt::format("M{:x},{:x}:{}", address, bytes.size(), to_hex(bytes)),
                  checked([all](const Reply& reply) { *all &= reply.ok(); }));
    }
    await_own_replies();
    return *all;
  }

  Bytes proc_file(int tid, std::string_view name) override {
    return stub_->files().read_now(fmt::format("/proc/{}/task/{}/{}", pid_, tid == 0 ? live_thread_ : tid, name));
  }

  std::string program_path() override {
    const auto path = std::make_shared<std::string>();
    stub_->files().read_link(fmt::format("/proc/{}/exe", live_thread_),
                             [path](const std::optional<Bytes>& text) { *path = text.value_or(""); });
    await_own_replies();
    return *path;
  }

  Fd fetch(const CodeFile& file, const std::string& build_id) override {
    return stub_->download(
        {fmt::format("/proc/{}/{}", live_thread_, file.executable ? "exe" : "root" + file.path), file.path}, build_id);
  }

  bool settled() override {
    return held_.empty() && examining_ == 0 && !has_lost_report() && (now() > quiet_at_ || wait_status);
  }

  void begin_detach() override {
    ending_ = true;
    // The list of threads is asked for because gdbserver stops them all to make it. That ends any fork which has
    // copied the breakpoints, so that its child is reported.
    if (has_forked_ && !wait_status && job_stopped_.empty()) link().call("qXfer:threads:read::0,1");
    // A breakpoint that is reported later than this is still harmless, but the detach may then send a SIGCONT.
    constexpr Nanos kLatestReport = 100 * kMillisecond;
    quiet_at_ = now() + kLatestReport + 4 * link().round_trip();
  }

  void detach() override {
    link().on_notification({});
    stub_->files().close_all();
    try {
      for (const int guest : guests_) let_go(guest);
      if (wait_status) link().send("vStopped");
      if (!wait_status) let_go(pid_);
      // A fork in the last moment leaves its child held, and its report is discarded. It has no breakpoints.
      std::set<int> freed{0};
      for (int child = 0; freed.insert(child = present_process(*stub_)).second;) let_go(child);
      // A report that is left unacknowledged outlives the connection, and crashes gdbserver 13 for the next client.
      constexpr int kMostReports = 1000;
      for (int i = 0; i < kMostReports && StopReply::parse(link().call("vStopped").data); ++i) continue;
    } catch (const LinkError& error) {
      // gdbserver may end without a reply once it has no process.
      if (!contains(error.what(), "closed") && !contains(error.what(), "reset")) throw;
    }
  }

  bool reconnect() override {
    constexpr std::chrono::milliseconds kBetweenTries(20);
    remote_.pid = pid_;
    remote_.name.clear();
    for (const Nanos deadline = now() + remote_.timeout; now() < deadline;) {
      try {
        stub_.reset();
        held_.clear();
        job_stopped_.clear();
        examining_ = 0;
        connect();
        return true;
      } catch (const LinkError&) {
        std::this_thread::sleep_for(kBetweenTries);
      } catch (const Error&) {
        break;
      }
    }
    return false;
  }

 private:
  struct Held {
    TraceEvent event;
    int signal = 0;
    int program = 0;
    Bytes block;
  };

  Link& link() { return stub_->link(); }

  static Link::OnReply checked(Link::OnReply handler) {
    return [handler = std::move(handler)](const Reply& reply) {
      if (reply.damaged) fail<LinkError>("a reply arrived damaged");
      handler(reply);
    };
  }

  /// Not for all replies: other threads' stops keep asking for more.
  void await_own_replies() { link().call("qC"); }

  std::shared_ptr<bool> select_process(int process) {
    auto selected = std::make_shared<bool>();
    link().send("Hg" + ThreadId{process, 0}.text(), [selected](const Reply& reply) { *selected = reply.ok(); });
    return selected;
  }

  void connect() {
    stub_ = std::make_unique<StubConnection>(remote_, pid_ != 0);
    const Nanos connected = now();
    reports_lost_ = repetitions_ = 0;
    report_damaged_ = false;
    // Stops can't be understood until the CPU is known.
    const auto early = std::make_shared<std::vector<Reply>>();
    const std::vector<Reply> stops = stub_->stop_all();
    link().on_notification([early](const Reply& event) { early->push_back(event); });
    live_thread_ = pid_ = stub_->choose_process();
    describe();
    faults_ = link().faults();
    starting_ = true;
    take_stops(stops);
    for (const Reply& event : *early) take_notification(event);
    link().wait_for_replies();
    starting_ = false;
    note_stop(StopCause::attach, Stop::kAllThreads, connected);
  }

  /// A gdbserver that has started afresh does not put the pc back. The report does not tell, as it may have been queued
  /// before or after.
  bool is_behind_breakpoint(Address pc) {
    return link().repetitions() != 0 && !x86_breakpoints_.contains(pc) && x86_breakpoints_.contains(pc - 1);
  }

  /// Those of stop_all(), which are acknowledged.
  void take_stops(const std::vector<Reply>& stops) {
    link().on_notification([this](const Reply& event) { take_notification(event); });
    for (const Reply& stop : stops) handle(stop, true);
  }

  void take_notification(const Reply& event) {
    constexpr std::string_view kStop = "Stop:";
    if (event.damaged && !link().in_lockstep()) fail<LinkError>("a reply arrived damaged");
    report_damaged_ |= event.damaged;
    if (!event.damaged && event.data.starts_with(kStop)) handle({event.data.substr(kStop.size()), event.at});
  }

  /// With acknowledgements, all that is damaged is sent again, but for notifications. Until one is taken up, gdbserver
  /// sends no other.
  bool has_lost_report() {
    return link().in_lockstep() && !wait_status && (report_damaged_ || link().lost_reports() != reports_lost_);
  }

  /// Damage ends the trace: at each stop all registers cross the line, and a checksum of one byte would in the end let
  /// a wrong one pass. A line with acknowledgements is still good enough to leave by.
  void check_line() {
    const bool damaged = link().faults() != faults_;
    if (damaged && !link().in_lockstep()) fail<LinkError>("a packet arrived damaged");
    if (link().repetitions() != repetitions_) stub_->ask_for_events_again();
    repetitions_ = link().repetitions();
    if (damaged && !ending_) fail("a packet arrived damaged, so the trace was ended; check the cable, or lower --baud");
    if (!has_lost_report() || !held_.empty() || examining_ != 0 || !link().is_idle()) return;
    const Nanos since = now();
    report_damaged_ = false;
    reports_lost_ = link().lost_reports();
    job_stopped_.clear();
    take_stops(stub_->stop_all());
    note_stop(StopCause::signal, Stop::kAllThreads, since);
  }

  void describe() {
    link().send(fmt::format("Hgp{:x}.0", pid_));
    description_ = stub_->describe(nullptr);
  }

  void acknowledge() {
    link().send("vStopped", checked([this](const Reply& next) { handle(next); }));
  }

  void go_on(ThreadId thread, int signal) {
    link().send(fmt::format("vCont;{}:{}", signal == 0 ? "c" : fmt::format("C{:02x}", signal), thread.text()));
  }

  /// gdbserver stops every thread for this.
  void let_go(int process) {
    // A gdbserver that has started afresh would ignore the number, and detach whichever process it has chosen.
    if (link().repetitions() != 0) stub_->ask_for_events_again();
    const Nanos asked = now();
    link().send(fmt::format("D;{:x}", process), [this, asked](const Reply& /*any*/) {
      note_stop(StopCause::detach, Stop::kAllThreads, asked + link().round_trip());
    });
  }

  /// gdbserver ignores a resume until the stop is acknowledged. Each thread is resumed by name, so that can be at once.
  void handle(const Reply& reply, bool acknowledged = false) {
    auto stop = StopReply::parse(reply.data);
    if (!stop) return;
    if (stop->kind == StopReply::Kind::ended && (stop->thread.pid == pid_ || stop->thread.pid == 0)) {
      wait_status = stop->wait_status;
      std::erase_if(held_, [this](const Held& held) { return held.event.thread.pid == pid_; });
      if (guests_.empty()) return;  // Some versions end with their last process once that is acknowledged.
    } else if (stop->kind == StopReply::Kind::ended) {
      guests_.erase(stop->thread.pid);
    }
    if (!acknowledged) acknowledge();
    const bool afresh = stop->thread.tid != 0 && !stop->thread.qualified;
    if (afresh) stop->thread = {pid_, stop->thread.tid};
    if (stop->thread.tid != 0) sort_out(*stop, reply, afresh);
    main_has_stopped_ |= stop->thread.tid == pid_;
  }

  /// `afresh`: gdbserver has forgotten what was agreed, so it does not mark a breakpoint as one.
  void sort_out(const StopReply& stop, const Reply& reply, bool afresh) {
    Held held{{TraceEvent::Kind::exec, stop.thread, reply.at}, stop.signal, programs_};
    const auto [reason, detail] = cut(cut(ByteView(reply.data).substr(3), ';').first, ':');
    const int signal = gdb_signal::to_linux(stop.signal);
    if (stop.kind == StopReply::Kind::exec) {
      if (stop.thread.pid == pid_) return begin_program(std::move(held));
      guests_.erase(stop.thread.pid);
      let_go(stop.thread.pid);
    } else if (reason == "fork" || reason == "vfork") {
      held.event.kind = TraceEvent::Kind::child;
      held.event.child = ThreadId::parse(detail).value_or(ThreadId{}).pid;
      held_.push_back(std::move(held));
    } else if (contains(reply.data, "swbreak:") || (afresh && signal == SIGTRAP)) {
      held.event.kind = TraceEvent::Kind::breakpoint;
      read_registers(std::move(held), stop);
    } else if (signal == SIGILL || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE) {
      held.event.kind = signal == SIGILL ? TraceEvent::Kind::illegal : TraceEvent::Kind::fault;
      read_registers(std::move(held), stop);
    } else if (gdb_signal::stops_job(stop.signal) || (signal == SIGTRAP && reason != "vforkdone")) {
      examine(held, starting_ || !main_has_stopped_);
    } else {
      if (signal == SIGCONT) continue_job();
      pass_on(held, reason == "vforkdone" ? 0 : stop.signal);
    }
  }

  void pass_on(const Held& held, int signal) {
    go_on(held.event.thread, signal);
    if (!starting_) note_stop(StopCause::signal, held.event.thread.tid, held.event.at - link().round_trip());
  }

  void begin_program(Held held) {
    std::erase_if(held_, [this](const Held& old) { return old.event.thread.pid == pid_ && old.event.child == 0; });
    held.program = ++programs_;
    live_thread_ = pid_;
    held_.push_back(std::move(held));
  }

  void read_registers(Held stopped, const StopReply& stop) {
    ++examining_;
    const auto held = std::make_shared<Held>(std::move(stopped));
    const auto selected = std::make_shared<bool>();
    link().send("Hg" + stop.thread.text(), [selected](const Reply& reply) { *selected = reply.ok(); });
    if (const auto sp = stop.register_value(description_->sp_number); sp && arch().is_x86()) {
      link().send(fmt::format("m{:x},{:x}", *sp, arch().word_size), checked([held](const Reply& reply) {
                    const Bytes word = from_hex(ByteView(reply.data).substr(0, 16)).value_or("");
                    held->event.top_of_stack = load_number(word.data(), word.size());
                  }));
    }
    link().send("g", checked([this, held, selected](const Reply& reply) {
                  --examining_;
                  if (!*selected || (held->program != programs_ && held->event.thread.pid == pid_)) return;
                  // A register that the CPU lacks is all x, which G does not take.
                  Bytes digits = reply.data;
                  std::replace(digits.begin(), digits.end(), 'x', '0');
                  held->block = from_hex(digits).value_or("");
                  held_.push_back(std::move(*held));
                }));
  }

  /// gdbserver reports a launch and an attach as a trap, and sometimes its own SIGSTOP as the program's. A signal that
  /// stops a job comes twice: with a siginfo on its way to the program, and without when it takes effect.
  void examine(const Held& held, bool may_be_launch) {
    ++examining_;
    link().send("Hg" + held.event.thread.text());
    link().send(kReadSignalInfo, checked([this, held, may_be_launch](const Reply& reply) {
                  --examining_;
                  const SignalInfo info(reply);
                  if (held.signal != gdb_signal::kTrap) return judge_job_stop(held, info);
                  if (may_be_launch && info.signal == SIGTRAP && info.code == SI_USER && info.is_from(pid_))
                    return begin_program(held);
                  pass_on(held, info.signal == SIGTRAP ? held.signal : 0);
                }));
  }

  void judge_job_stop(const Held& held, const SignalInfo& info) {
    if (info.signal == 0 && !continued_) return job_stopped_.push_back(held.event.thread);
    const bool of_the_stub =
        info.signal == SIGSTOP && (info.code == SI_KERNEL || (info.code == SI_TKILL && !info.is_from(pid_)));
    const bool real = info.signal != 0 && !of_the_stub;
    continued_ &= !real;
    pass_on(held, real ? held.signal : 0);
  }

  /// Reports of the stop may still be on their way.
  void continue_job() {
    continued_ = true;
    for (const ThreadId& thread : std::exchange(job_stopped_, {})) go_on(thread, 0);
  }

  RemoteOptions remote_;
  std::unique_ptr<StubConnection> stub_;
  std::optional<Description> description_;
  int pid_ = 0;
  int live_thread_ = 0;  ///< The main thread's files in /proc are empty once it has ended.
  int programs_ = 0;
  int programs_served_ = 0;
  std::deque<Held> held_;
  Held current_;
  int examining_ = 0;
  std::set<int> guests_;
  std::set<Address> x86_breakpoints_;  ///< Wherever one has been written.
  std::vector<ThreadId> job_stopped_;
  bool continued_ = false;
  bool starting_ = false;
  bool main_has_stopped_ = false;
  uint64_t faults_ = 0;
  uint64_t reports_lost_ = 0;
  bool report_damaged_ = false;
  bool ending_ = false;
  uint64_t repetitions_ = 0;
  bool has_forked_ = false;
  Nanos quiet_at_ = 0;
};

}  // namespace

std::unique_ptr<Debuggee> connect_debuggee(const RemoteOptions& remote) {
  return std::make_unique<RemoteDebuggee>(remote);
}

}  // namespace pmp
