#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "capture/remote/remote_target.h"
#include "capture/remote_sampler.h"
#include "rsp/client/downloader.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/session.h"

namespace pmp {

/// What lasts for a whole run, through all of its connections.
struct RemoteRun {
  RemoteOptions remote;
  CaptureOptions options;
  CaptureQueue& queue;
  OwnTicks own_ticks;
  Downloader downloader;
  ChosenProcess process;
  /// The program that gdbserver has started for this run, if it is to end with the run.
  std::optional<ChosenProcess> to_end;
  /// Whether the first connection has chosen the way to sample. Later ones keep to it.
  bool way_is_chosen = false;
  /// Why the agent is used, if it is.
  std::optional<Remark> agent_reason;
  /// How long the threads had run and waited for a CPU before the first connection could disturb them.
  SchedStatsByThread past;
  /// For a sandboxed process whose risk the user has accepted.
  std::optional<Harm> harm_if_killed;
  /// Of the latest tick. Holds that are no samples are recorded at this time.
  Nanos time = 0;
};

/// A stub, a session on it and a sampler on that. It is built whole or not at all.
class Connection {
 public:
  enum class Attempt : uint8_t { first, reconnect };

  /// If this throws, the target has been let go as far as the link allowed. LinkError means that another attempt may
  /// succeed.
  Connection(RemoteRun& run, Attempt attempt);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  /// Sends nothing: call detach() or Session::detach_blindly() first.
  ~Connection();

  Link& link() { return stub_.link(); }
  Session& session() { return *session_; }
  RemoteSampler& sampler() { return *sampler_; }
  /// Leaves the target running, unless it is to end with the run.
  void detach();

 private:
  template <typename SessionKind>
  void open(Attempt attempt);
  void note_facts();
  void let_go();

  RemoteRun& run_;
  Stub stub_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<RemoteSampler> sampler_;
};

/// The message for a link that has failed for good.
std::string describe_link_failure(const std::string& address, std::string_view problem, bool may_hold);

}  // namespace pmp
