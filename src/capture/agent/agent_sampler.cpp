#include "capture/agent/agent_sampler.h"

#include <map>

#include "base/text.h"
#include "base/units.h"
#include "capture/agent/agent_files.h"
#include "capture/agent/channel_client.h"
#include "capture/agent/report_decoder.h"
#include "capture/agent/upload.h"
#include "linux/proc_text.h"

namespace pmp {
namespace {

using namespace agent;

LinkSettings settings_for(const Link& link) {
  const Nanos byte_time = link.traits().byte_time;
  // A round takes about 150 bytes of a serial line.
  const Nanos period = std::max(100 * kMillisecond, 3000 * byte_time);
  // Bytes wait for the agent's round, for pmp's to learn of them, for the read, and for a round of each side again.
  const Nanos latency = 4 * period + 3 * link.round_trip() + 100 * kMillisecond;
  return {link.timeout() + 2 * link.round_trip(), period, latency, byte_time};
}

/// A copy of gdbserver, which does nothing if it should ever run.
std::vector<std::string> decoy_command() { return {"/proc/self/exe", "--version"}; }

/// Waits. The agent's file has bytes 0x03, which the protocol can't escape. If a serial line damages the frame of such
/// a packet, gdbserver sends SIGINT to the last process that it had, even after a detach, or else to itself. So its
/// last process is made one that is gone.
void divert_interrupts(NonStopSession& session) {
  if (!session.link().in_lockstep() || session.start_and_kill(decoy_command())) return;
  fail("gdbserver can't start programs, which the agent needs; see what it has printed, or give --no-agent");
}

bool has_decoy(NonStopSession& session) {
  if (!session.link().in_lockstep()) return false;
  const Bytes separator(1, '\0');
  const Bytes words = session.files().read_now(fmt::format("/proc/{}/cmdline", session.pid()));
  if (!words.empty()) return words == join(decoy_command(), separator) + separator;
  // The session has resumed it, and it ends at once. A process whose main thread has ended has no words either.
  const TargetChoice& choice = session.stub().options().choice;
  if (choice.is_empty() || choice.pid == session.pid()) return false;
  const auto stat = TaskStat::parse(session.files().read_now(fmt::format("/proc/{}/stat", session.pid())));
  return !stat || stat->threads <= 1;
}

/// Waits. Uploads and starts the agent, and gives its id and gdbserver's descriptor for its channel.
std::pair<int, int> start_agent(NonStopSession& session, ByteView program) {
  HostFiles& files = session.files();
  divert_interrupts(session);
  const std::string path = upload_agent(session.stub(), program);
  const int pid = session.start_detached(path);
  for (const Nanos deadline = now() + session.link().timeout(); pid != 0 && now() < deadline;) {
    // Until the agent has made its channel, that number may be missing, or be a descriptor that it has inherited.
    const std::string channel = fmt::format("/proc/{}/fd/{}", pid, kChannelFd);
    const Bytes target = files.read_link_now(channel);
    if (target.starts_with("/memfd:pmp") || contains(target, kNamePrefix)) {
      const FileResult opened = files.open_for_writing_now(channel);
      if (opened) return {pid, opened.value};
    }
    if (target.empty() && files.read_link_now(fmt::format("/proc/{}/exe", pid)).empty()) break;
    session.link().poll(now() + 2 * kMillisecond);
  }
  files.unlink(path);
  session.link().wait_for_replies();
  fail("the agent did not start from {}; see what gdbserver has printed, try another --agent-dir, or give --no-agent",
       directory_name(path));
}

/// One agent process.
struct RunningAgent {
  RunningAgent(Stub& stub, std::pair<int, int> started, CaptureQueue& queue, const Facts& so_far)
      : settings(settings_for(stub.link())),
        channel(stub, started.second, settings),
        reports(queue, started.first, {so_far.count(fact::kTicks), so_far.number(fact::kDuration)}) {}

  LinkSettings settings;
  ChannelClient channel;
  ReportDecoder reports;
  std::map<int, StackHint> hints;  ///< As last sent.
};

class AgentSampler final : public RemoteSampler {
 public:
  AgentSampler(NonStopSession& session, const AgentRun& run)
      : session_(session),
        stub_(session.stub()),
        run_(run),
        choice_(stub_.options().choice),
        paused_(run.control.paused) {
    take_over_process();
    try {
      arch_ = &arch_of_stub(stub_);
      program_ = read_agent(*arch_);
      start();
    } catch (const LinkError&) {
      throw;
    } catch (const Error&) {
      release();
      throw;
    }
  }

  const Arch& arch() const override { return agent_->reports.arch() != nullptr ? *agent_->reports.arch() : *arch_; }
  std::shared_ptr<const CodeFile> executable() const override { return agent_->reports.executable(); }
  bool picks_own_ticks() const override { return true; }
  bool has_finished() const override { return status() == AgentStatus::finished; }
  void sample(const Tick& /*tick*/) override {}

  void pause_own_ticks(bool paused) override {
    if (std::exchange(paused_, paused) == paused) return;
    agent_->channel.send(Pause{paused});
    // pmp may be about to be suspended.
    if (paused) serve_until([this] { return status() != AgentStatus::sampling; });
  }

  void serve(Nanos deadline) override {
    exchange(deadline);
    if (agent_->channel.peer() != ChannelClient::Peer::alive && !has_finished()) replace_agent();
  }

  void settle() override {
    agent_->channel.send(Finish{});
    serve_until([this] { return has_finished(); });
    if (!has_finished() && agent_->channel.peer() == ChannelClient::Peer::silent) fail_for_lost_agent();
  }

  void release() override {
    if (agent_) {
      agent_->channel.send(Quit{});
      // It first ends a program that it has started.
      const Nanos deadline = now() + 2 * agent_->settings.lease;
      while (agent_->channel.peer() == ChannelClient::Peer::alive && now() < deadline)
        stub_.link().poll(std::min(agent_->channel.advance(), deadline));
      close_channel();
    }
    stub_.end_if_kept();
  }

 private:
  AgentStatus status() const { return agent_->reports.status(); }

  /// Decides which process the agent is to sample, and makes gdbserver let go of its own.
  void take_over_process() {
    const int present = session_.pid();
    // Left to itself, a gdbserver that came with a process would end with the detach.
    const bool would_end = present != 0 && !stub_.was_started_to_stay();
    // Before any refusal, as even one with --multi ends after a client that has not asked this.
    if (!would_end) stub_.ask_to_stay();
    if (run_.process.pid != 0) {
      require_same_process(stub_, run_.process);
      choice_ = choice_.narrowed_to(run_.process.pid);
    }
    if (present == 0) return choice_.is_empty() ? fail_for_no_process(stub_) : void();
    require_wanted_process(stub_, present);
    choice_ = choice_.narrowed_to(present);
    if (would_end) stub_.ask_to_stay(Stub::Stay::until_asked_to_end);
    session_.detach();
  }

  void start() {
    const Facts so_far = run_.queue.facts();
    agent_ = std::make_unique<RunningAgent>(stub_, start_agent(session_, program_), run_.queue, so_far);
    Start start{choice_, run_.options,     run_.sampling,        run_.queue.room(),
                paused_, agent_->settings, check_value(program_)};
    // After an earlier agent, the run goes on where that one has left off.
    if (const Nanos done = so_far.number(fact::kDuration); done > 0) {
      start.sampling.delay = 0;
      start.sampling.duration = std::max<Nanos>(start.sampling.duration - done, 0);
    }
    agent_->channel.send(start);
    serve_until([this] { return status() != AgentStatus::starting || run_.control.quits > 0; });
    if (status() == AgentStatus::starting && run_.control.quits > 0)
      fail("{}", choice_.wait ? choice_.describe_cancelled_wait() : "interrupted before sampling began");
    if (status() == AgentStatus::starting) fail_for_lost_agent();

    const Facts& facts = agent_->reports.facts();
    if (!agent_->reports.has_opened()) fail("on the target: {}", facts.text(fact::kFailure));
    choice_ = choice_.narrowed_to(static_cast<int>(facts.number(fact::kPid)));
    run_.process = identify_process(stub_, choice_.pid);
  }

  template <typename Done>
  void serve_until(Done done) {
    while (!done() && agent_->channel.peer() == ChannelClient::Peer::alive) exchange(kNever);
  }

  void exchange(Nanos deadline) {
    ChannelClient& channel = agent_->channel;
    // On a slow link, samples come before files.
    if (channel.is_caught_up()) run_.downloader.pump(stub_, {});
    try {
      stub_.link().poll(std::min({deadline, channel.advance(), now() + agent_->settings.period}));
      agent_->reports.feed(channel.take());
    } catch (const FormatError& error) {
      fail("what the agent has sent makes no sense ({}); check that the agents in {} are this pmp's own", error.what(),
           agent_directory());
    }
    send_hints();
  }

  void send_hints() {
    constexpr size_t kMostRemembered = 4096;
    if (now() < next_hints_) return;
    next_hints_ = now() + hint_timer_.next(4 * agent_->settings.period);
    if (agent_->hints.size() > kMostRemembered) agent_->hints.clear();
    // Analysis runs behind, so the threads of the round before are asked for once more.
    std::vector<int> tids = std::exchange(last_sampled_, agent_->reports.take_sampled_threads());
    tids.insert(tids.end(), last_sampled_.begin(), last_sampled_.end());
    for (const int tid : tids) {
      const StackHint hint = run_.queue.hints().of(tid);
      if (std::exchange(agent_->hints[tid], hint) != hint) agent_->channel.send(Hint{tid, hint});
    }
  }

  [[noreturn]] void fail_for_lost_agent() const {
    fail(
        "the agent has not answered for {}, and may have been killed. The target is running; --reconnect starts "
        "another "
        "agent after such failures",
        format_duration(agent_->settings.lease));
  }

  /// An agent ends by itself when pmp is suspended, or when the link stalls.
  void replace_agent() {
    const bool was_killed = agent_->channel.peer() == ChannelClient::Peer::silent;
    if (was_killed && !stub_.options().reconnect) fail_for_lost_agent();
    const Nanos silent_since = now() - agent_->settings.lease;
    close_channel();
    require_same_process(stub_, run_.process);
    start();
    if (paused_) return;
    run_.queue.count(fact::kGaps);
    run_.queue.count(fact::kGapTime, now() - silent_since);
  }

  void close_channel() {
    stub_.files().close(agent_->channel.fd());
    stub_.link().wait_for_replies();
  }

  NonStopSession& session_;
  Stub& stub_;
  AgentRun run_;
  TargetChoice choice_;
  const Arch* arch_ = nullptr;
  Bytes program_;
  std::unique_ptr<RunningAgent> agent_;
  bool paused_;

  RoundTimer hint_timer_;
  Nanos next_hints_ = 0;
  std::vector<int> last_sampled_;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_with_agent(NonStopSession& session, const AgentRun& run, const Remark& reason) {
  run.queue.set(fact::kStopMethod, StopMethod::agent);
  run.queue.set(fact::kStopReason, reason);
  return std::make_unique<AgentSampler>(session, run);
}

void release_stray_agent(NonStopSession& session) {
  if (session.pid() == 0) return;
  const Bytes program = session.files().read_link_now(fmt::format("/proc/{}/exe", session.pid()));
  if (base_name(program).starts_with(kNamePrefix)) return session.detach();
  if (has_decoy(session)) session.dismiss_process();
}

}  // namespace pmp
