#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "agent/channel_file.h"
#include "capture/agent/protocol/pacer.h"
#include "capture/agent/protocol/report_encoder.h"
#include "capture/control.h"

namespace pmp::agent {

/// For what can not be told to pmp. It goes to the standard error of gdbserver.
void complain(std::string_view problem);

/// The agent's second thread. It sends what is in the queue to pmp and carries out pmp's commands, so that the sampling
/// thread never waits for the link.
class Reporter {
 public:
  /// `commands` are those that have come so far.
  Reporter(ChannelFile& channel, const LinkSettings& link, std::vector<Command> commands, CaptureQueue& queue,
           Control& control);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  std::thread& thread() { return thread_; }

  // For the sampling thread.
  void report_opened(const Target& target);
  /// All that is in the queue by now is sent first.
  void report_finished();
  /// Whether pmp has fallen silent, and has not asked for the end.
  bool has_lost_host();
  /// Returns when pmp needs nothing more, or has fallen silent.
  void wait_for_quit();

 private:
  void run();
  void obey(Command command);
  void send_round();
  template <typename Change>
  void change(Change apply);

  ChannelFile& channel_;
  LinkSettings link_;
  CaptureQueue& queue_;
  Control& control_;
  ReportEncoder encoder_;
  Pacer pacer_;
  RoundTimer timer_;
  AgentStatus reported_ = AgentStatus::starting;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_news_ = false;
  AgentStatus status_ = AgentStatus::starting;
  /// The CPU and the executable, from when the target is open until they are sent.
  std::optional<std::pair<const Arch*, std::shared_ptr<const CodeFile>>> opened_;

  enum class Host : uint8_t { listening, done, silent } host_ = Host::listening;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace pmp::agent
