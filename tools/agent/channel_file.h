#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "capture/agent/protocol/channel.h"
#include "capture/agent/protocol/commands.h"

namespace pmp::agent {

/// The agent's end of the channel.
class ChannelFile {
 public:
  /// Makes the file, with no name: in memory, or in `directory` before Linux 3.17. Throws if it can't.
  explicit ChannelFile(const std::string& directory);
  ChannelFile(const ChannelFile&) = delete;
  ChannelFile& operator=(const ChannelFile&) = delete;
  /// Says that the agent has ended, and frees the rings, which gdbserver may keep open for ever.
  ~ChannelFile();

  /// The commands that have come since the last call.
  std::vector<Command> receive();
  /// How long ago pmp last showed a sign of life, as of the last receive().
  Nanos silence() const { return now() - heard_at_; }

  /// Adds to what waits, writes as much of that as the ring has room for, and shows a sign of life.
  void send(ByteView bytes);
  /// The bytes that wait for room in the ring.
  size_t waiting() const { return waiting_.size(); }
  /// All the bytes that were given to send(), and those of them that pmp has read.
  uint64_t produced() const { return produced_; }
  uint64_t acknowledged() const { return produced_ - waiting_.size() - (own_.written - host_.consumed); }

 private:
  Fd file_;
  ChannelHeader own_;
  ChannelHeader host_;
  Nanos heard_at_ = now();
  MessageSplitter commands_;
  Bytes waiting_;
  uint64_t produced_ = 0;
};

}  // namespace pmp::agent
