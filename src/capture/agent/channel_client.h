#pragma once

#include <memory>

#include "capture/agent/protocol/channel.h"
#include "capture/agent/protocol/commands.h"
#include "rsp/client/stub.h"

namespace pmp::agent {

/// pmp's end of the channel, through gdbserver's requests for files. It never waits, and must outlive the replies to
/// its requests.
class ChannelClient {
 public:
  enum class Peer : uint8_t {
    alive,
    ended,   ///< By itself.
    silent,  ///< It has been killed, or gets no CPU.
  };

  /// `fd` is gdbserver's descriptor for the channel.
  ChannelClient(Stub& stub, int fd, const LinkSettings& settings) : stub_(stub), fd_(fd), settings_(settings) {}
  ChannelClient(const ChannelClient&) = delete;
  ChannelClient& operator=(const ChannelClient&) = delete;

  int fd() const { return fd_; }
  Peer peer() const { return peer_; }
  /// Whether all that the agent is known to have written has been read.
  bool is_caught_up() const { return own_.consumed == agent_.written; }

  void send(const Command& command);
  /// Queues the requests that are due, and gives the time at which the next are.
  Nanos advance();
  /// What has come from the agent since the last call.
  Bytes take() { return std::exchange(received_, {}); }

 private:
  void write_commands();
  void take_header(const std::optional<Bytes>& bytes);
  void request_data();

  Stub& stub_;
  int fd_;
  LinkSettings settings_;
  ChannelHeader own_;
  ChannelHeader agent_;
  Peer peer_ = Peer::alive;
  RoundTimer timer_;
  Nanos next_round_ = 0;
  int rounds_in_flight_ = 0;
  /// The rounds in a row in which the agent has shown no sign of life, and the time of the first.
  int quiet_rounds_ = 0;
  Nanos quiet_since_ = 0;
  Bytes unsent_;
  uint32_t sent_ = 0;  ///< The position behind the last command that was sent.
  int pieces_in_flight_ = 0;
  uint32_t requested_ = 0;
  int reads_in_flight_ = 0;
  Bytes received_;
};

}  // namespace pmp::agent
