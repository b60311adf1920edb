// Breakpoints are written with M and not set with Z0. gdbserver removes neither kind when its client is gone, and
// leaves it to the client to get past both.

#include <algorithm>
#include <csignal>
#include <deque>
#include <map>
#include <set>
#include <thread>

#include "arch/detour.h"
#include "base/text.h"
#include "linux/proc_text.h"
#include "rsp/client/all_stop_session.h"
#include "rsp/client/download.h"
#include "rsp/client/non_stop_session.h"
#include "rsp/client/process_choice.h"
#include "trace/debuggee.h"

namespace pmp {
namespace {

/// Lets the stub's target go first.
[[noreturn]] void refuse_stub(Stub& stub) {
  try {
    stub.has_non_stop() ? NonStopSession(stub, {}).detach() : AllStopSession(stub, {}).detach();
  } catch (const LinkError&) {
    // The refusal says more.
  }
  fail(
      "pmp trace needs a gdbserver on Linux, which reports forks and breakpoints, and {} at {} does not; sample with "
      "pmp remote instead",
      stub.name(), stub.options().address);
}

/// Turns the stops that a NonStopSession hands over into events. Signals, job control, attaching and detaching are
/// the session's business.
class RemoteDebuggee final : public Debuggee, private TraceStopHandler {
 public:
  explicit RemoteDebuggee(RemoteOptions remote) : remote_(std::move(remote)) { connect(); }

  int pid() const override { return pid_; }
  const Arch& arch() const override { return description_->layout.arch(); }

  std::optional<TraceEvent> next(Nanos deadline) override {
    check_line();
    session_->serve_job_control();
    link().wait([this] { return !held_.empty() || wait_status; }, deadline);
    if (held_.empty()) return link().poll(std::min(deadline, now() + kMillisecond)), std::nullopt;
    current_ = std::move(held_.front());
    held_.pop_front();
    TraceEvent& event = current_.event;
    live_thread_ = event.thread.pid == pid_ ? event.thread.tid : pid_;
    if (event.kind == TraceEvent::Kind::exec) {
      served_program_ = current_.program;
      try {
        description_ = session_->describe();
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
    check_identity(event.thread);
    if (event.kind == TraceEvent::Kind::breakpoint && is_behind_breakpoint(registers->pc)) {
      event.registers.pc -= pc_advance();
    }
    return event;
  }

  void resume(const Registers* registers, bool deliver) override {
    const TraceEvent& event = current_.event;
    live_thread_ = pid_;
    if (is_outdated(current_)) return;
    Registers behind = event.registers;
    if (deliver && event.kind == TraceEvent::Kind::breakpoint && pc_advance() != 0) {
      behind.pc += pc_advance();  // gdbserver has put it back, taking the program's own breakpoint for ours.
      registers = &behind;
    }
    if (registers != nullptr && change_registers(description_->layout, *registers, current_.block)) {
      session_->select(event.thread);
      link().send("G" + to_hex(current_.block));
    }
    session_->continue_thread(event.thread, deliver ? current_.signal : 0);
    link().flush();
  }

  void resume_child(int child, bool follow) override {
    has_forked_ = true;
    if (!follow) return session_->detach_child(child);
    followed_.insert(child);
    session_->continue_thread({child, child}, 0);
  }

  bool follows(int child) const override { return followed_.contains(child); }

  std::vector<Bytes> read(int process, const std::vector<Range>& ranges) override {
    const auto contents = std::make_shared<std::vector<Bytes>>(ranges.size());
    const auto selected = select({process, 0});
    for (size_t i = 0; i < ranges.size(); ++i) {
      const auto keep = [contents, selected, i](MemoryCopy copy) {
        if (*selected) (*contents)[i] = std::move(copy.bytes);
      };
      stub_->read_memory(ranges[i], keep, require_intact);
    }
    await_own_replies();
    return *contents;
  }

  bool write(int process, const std::vector<std::pair<Address, Bytes>>& changes) override {
    if (changes.empty()) return true;
    if (process == pid_ && served_program_ != program_) return false;
    const auto all = select({process, 0});
    for (const auto& [address, bytes] : changes) {
      if (pc_advance() != 0 && bytes == breakpoint_instruction(arch(), false)) advancing_breakpoints_.insert(address);
      link().send(fmt::format("M{:x},{:x}:{}", address, bytes.size(), to_hex(bytes)), [all](const Reply& reply) {
        require_intact(reply);
        *all &= reply.ok();
      });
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
    const uint64_t cut_before = link().cut_replies();
    Fd copy = Download(*stub_, {file.path, build_id, file.executable}, {live_thread_}).finish();
    // A download fills the link, and asks again for what gdbserver has cut short.
    harmless_faults_ += link().cut_replies() - cut_before;
    return copy;
  }

  bool settled() override {
    return !has_stops() && !session_->is_handling_stop() && !session_->has_lost_report() &&
           (now() > quiet_at_.value_or(0) || wait_status);
  }

  void begin_detach() override {
    // The list of threads is asked for because gdbserver stops them all to make it. That ends any fork which has
    // copied the breakpoints, so that its child is reported.
    if (has_forked_ && !wait_status && !session_->job_stopped()) link().call("qXfer:threads:read::0,1");
    // A breakpoint that is reported later than this is still harmless, but the detach may then send a SIGCONT.
    constexpr Nanos kLatestReport = 100 * kMillisecond;
    quiet_at_ = now() + kLatestReport + 4 * link().round_trip();
  }

  void detach() override {
    for (const int child : followed_) session_->detach_child(child);
    session_->detach();
    if (session_->wait_status()) wait_status = session_->wait_status();
  }

  bool reconnect() override {
    constexpr std::chrono::milliseconds kBetweenTries(20);
    remote_.choice = {.pid = pid_};
    for (const Nanos deadline = now() + remote_.timeout; now() < deadline;) {
      try {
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
  /// A thread that waits for the tracer.
  struct Held {
    TraceEvent event;
    int signal = 0;
    int program = 0;
    Bytes block;
  };

  struct SeenThread {
    uint64_t start_time = 0;
    Nanos at = 0;
  };

  Link& link() { return stub_->link(); }
  bool has_stops() const { return !held_.empty() || register_reads_ > 0; }
  /// After another thread's exec, this thread's id may stand for the new program.
  bool is_outdated(const Held& held) const { return held.program != program_ && held.event.thread.pid == pid_; }

  static void require_intact(const Reply& reply) {
    if (reply.damaged) fail<LinkError>("a reply arrived damaged");
  }

  /// Does not wait for all replies, as other threads' stops keep asking for more.
  void await_own_replies() { link().call("qC"); }

  /// Gives where its success will be noted.
  std::shared_ptr<bool> select(ThreadId thread) {
    auto selected = std::make_shared<bool>();
    session_->select(thread, [selected](const Reply& reply) {
      require_intact(reply);
      *selected = reply.ok();
    });
    return selected;
  }

  void connect() {
    session_.reset();
    stub_.reset();
    held_.clear();
    register_reads_ = 0;
    early_stops_.emplace();
    stub_.emplace(remote_);
    if (!stub_->enable_trace_events()) {
      // A serial line has no connections, so a reply that was still under way has been taken for the greeting. The
      // program may have breakpoints, and must not be let go.
      if (pid_ != 0) fail<LinkError>("the stub's replies are out of step");
      refuse_stub(*stub_);
    }
    const auto note_hold = [this](const SessionHold& hold) {
      note_stop(hold.cause, hold.tid == SessionHold::kAllThreads ? Stop::kAllThreads : static_cast<Id>(hold.tid),
                now() - hold.length);
    };
    session_.emplace(*stub_, note_hold, static_cast<TraceStopHandler*>(this));
    try {
      live_thread_ = pid_ = choose_process(*session_).pid;
      description_ = session_->describe();
    } catch (const LinkError&) {
      throw;
    } catch (const Error&) {
      session_->detach();
      throw;
    }
    harmless_faults_ = link().faults();
    repetitions_ = 0;
    const auto early = std::exchange(early_stops_, std::nullopt);
    for (const auto& [stop, at] : *early) on_stop(stop, at);
    link().wait_for_replies();
  }

  /// gdbserver does not report the end of a thread. But the kernel needs a while to come back to an id, so it is enough
  /// to compare the start time of a thread that has not been seen lately.
  void check_identity(ThreadId thread) {
    constexpr Nanos kLately = kSecond;
    if (thread.pid != pid_) return;
    const auto [entry, fresh] = seen_threads_.try_emplace(thread.tid);
    SeenThread& seen = entry->second;
    if (fresh || now() - seen.at > kLately) {
      const uint64_t start_time = TaskStat::parse(proc_file(thread.tid, "stat")).value_or(TaskStat()).start_time;
      if (std::exchange(seen.start_time, start_time) != start_time && !fresh) ended_threads.push_back(thread.tid);
    }
    seen.at = now();
  }

  uint8_t pc_advance() const { return arch().breakpoint.pc_advance; }

  /// A gdbserver that has started afresh does not put the pc back. The report does not tell, as it may have been queued
  /// before or after.
  bool is_behind_breakpoint(Address pc) {
    return link().repetitions() != 0 && !advancing_breakpoints_.contains(pc) &&
           advancing_breakpoints_.contains(pc - pc_advance());
  }

  /// Damage ends the trace: at each stop all registers cross the line, and a checksum of one byte would in the end let
  /// a wrong one pass. A line with acknowledgements is still good enough to leave by.
  void check_line() {
    const bool damaged = link().faults() != harmless_faults_;
    if (damaged && !link().in_lockstep()) fail<LinkError>("a packet arrived damaged");
    if (std::exchange(repetitions_, link().repetitions()) != link().repetitions()) stub_->greet_again();
    const bool detaching = quiet_at_.has_value();
    if (damaged && !detaching)
      fail("a packet arrived damaged, so the trace was ended; check the cable, or lower --baud");
    // No thread may be resumed while they are listed, or gdbserver might ignore that.
    if (!has_stops() && session_->recover_lost_report()) link().wait_for_replies();
  }

  bool follows_children() const override { return !followed_.empty(); }

  void on_stop(const StopReply& stop, Nanos at) override {
    if (early_stops_) return static_cast<void>(early_stops_->emplace_back(stop, at));
    if (stop.kind == StopReply::Kind::ended) return on_exit(stop);
    Held held{{TraceEvent::Kind::exec, stop.thread, at}, stop.signal, program_};
    if (stop.kind == StopReply::Kind::exec) return on_exec(std::move(held));
    if (stop.reason == StopReply::Reason::fork) {
      held.event.kind = TraceEvent::Kind::child;
      held.event.child = stop.child;
      return held_.push_back(std::move(held));
    }
    const bool illegal = stop.signal == gdb_signal::kIllegal;
    held.event.kind = illegal ? TraceEvent::Kind::illegal : TraceEvent::Kind::fault;
    if (stop.reason == StopReply::Reason::breakpoint) held.event.kind = TraceEvent::Kind::breakpoint;
    read_registers(std::move(held), stop);
  }

  void on_exit(const StopReply& stop) {
    if (stop.thread.pid != pid_ && stop.thread.pid != 0) return static_cast<void>(followed_.erase(stop.thread.pid));
    wait_status = stop.wait_status;
    std::erase_if(held_, [this](const Held& held) { return held.event.thread.pid == pid_; });
  }

  void on_exec(Held held) {
    if (const int process = held.event.thread.pid; process != pid_) {
      followed_.erase(process);
      return session_->detach_child(process);
    }
    std::erase_if(held_, [this](const Held& old) { return old.event.thread.pid == pid_ && old.event.child == 0; });
    held.program = ++program_;
    live_thread_ = pid_;
    held_.push_back(std::move(held));
  }

  void read_registers(Held stopped, const StopReply& stop) {
    ++register_reads_;
    const auto held = std::make_shared<Held>(std::move(stopped));
    const auto selected = select(stop.thread);
    if (const auto sp = stop.register_value(arch(), description_->sp_number);
        sp && arch().call_pushes_return_address()) {
      const auto keep = [&cpu = arch(), held](const MemoryCopy& word) {
        held->event.top_of_stack = cpu.load(word.bytes);
      };
      stub_->read_memory({*sp, *sp + arch().word_size}, keep, require_intact);
    }
    link().send("g", [this, held, selected](const Reply& reply) {
      require_intact(reply);
      --register_reads_;
      if (!*selected || is_outdated(*held)) return;
      // A register that the CPU lacks is all x, which G does not take.
      Bytes digits = reply.data;
      std::replace(digits.begin(), digits.end(), 'x', '0');
      held->block = from_hex(digits).value_or("");
      held_.push_back(std::move(*held));
    });
  }

  RemoteOptions remote_;
  std::optional<Stub> stub_;
  std::optional<NonStopSession> session_;
  /// Set while connecting: stops can't be understood until the process and its CPU are known.
  std::optional<std::vector<std::pair<StopReply, Nanos>>> early_stops_;
  std::optional<Description> description_;
  int pid_ = 0;
  int live_thread_ = 0;     ///< The main thread's files in /proc are empty once it has ended.
  int program_ = 0;         ///< Counts the launch and the execs.
  int served_program_ = 0;  ///< The last of those that the tracer has been told of.
  std::deque<Held> held_;
  Held current_;
  int register_reads_ = 0;
  std::map<int, SeenThread> seen_threads_;
  std::set<int> followed_;                   ///< Children that are traced until they exec.
  std::set<Address> advancing_breakpoints_;  ///< Wherever one that leaves the pc behind it has been written.
  uint64_t harmless_faults_ = 0;             ///< Those before the trace, and those that a download has mended.
  uint64_t repetitions_ = 0;
  bool has_forked_ = false;
  /// Set by begin_detach(): no breakpoint is expected to be reported after this.
  std::optional<Nanos> quiet_at_;
};

}  // namespace

std::unique_ptr<Debuggee> connect_debuggee(const RemoteOptions& remote) {
  return std::make_unique<RemoteDebuggee>(remote);
}

}  // namespace pmp
