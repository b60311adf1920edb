#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/address.h"
#include "base/bytes.h"
#include "base/clock.h"

// The channel between pmp and its agent: one file in the board's memory, which the agent reads and writes directly,
// and pmp through gdbserver. It holds a header for each side, and a ring of bytes for each direction.
//
// pmp writes its header and its ring in hex. A raw byte 0x03 in a packet whose frame a serial line has damaged would
// make gdbserver send SIGINT to the agent, and to any program that the agent has started.

namespace pmp::agent {

/// Grows with each change to the channel or to a message.
constexpr uint32_t kProtocolVersion = 3;
/// The agent has the channel open under this number.
constexpr int kChannelFd = 3;
/// An agent's file is called this, the id of the gdbserver that writes it, a dash, and a random number.
constexpr std::string_view kNamePrefix = "pmp-agent-";

/// Where the agent may be put, best first.
constexpr std::array<std::string_view, 6> kUsualDirectories{"/tmp",     "/dev/shm",        "/run",
                                                            "/var/tmp", "/data/local/tmp", "/dev"};

/// The time between two rounds of reading and writing the channel. Short while one side waits for the other, and at the
/// start, when hints are worth most. Then it grows, since fewer and larger rounds cost the board less.
class RoundTimer {
 public:
  void hurry() { pause_ = kShortest; }
  Nanos next(Nanos longest) { return std::exchange(pause_, std::min(pause_ * 5 / 4, longest)); }

 private:
  static constexpr Nanos kShortest = 2 * kMillisecond;

  Nanos pause_ = kShortest;
};

/// What one side publishes. Positions count all bytes since the start, and wrap.
struct ChannelHeader {
  static constexpr size_t kSize = 12;
  /// The heartbeat of an agent that has ended by itself. Its ring is gone.
  static constexpr uint16_t kEnded = UINT16_MAX;

  uint32_t written = 0;   ///< Into its own ring.
  uint32_t consumed = 0;  ///< Of the other side's ring.
  uint16_t heartbeat = 0;

  void beat() { heartbeat = (heartbeat + 1) % kEnded; }
  Bytes encode() const;
  /// Nothing for a header that has not been written yet, or was read in the middle of a write.
  static std::optional<ChannelHeader> decode(ByteView bytes);
};

/// Where one side's header and ring lie in the file.
struct ChannelSide {
  uint64_t header_offset;
  uint64_t ring_offset;
  uint32_t ring_size;  ///< A power of two.

  /// The part of the file that holds the bytes from `position` on: `length` of them, or those up to the ring's end.
  Range piece(uint32_t position, uint64_t length) const;
};

constexpr ChannelSide kAgentSide{0, 128 << 10, 512 << 10};
constexpr ChannelSide kHostSide{64, 4 << 10, 64 << 10};

/// For the headers, and for the agent's own file after a noisy line. It is not 0 for bytes that are all 0.
uint16_t check_value(ByteView bytes);

/// Cuts a stream into the messages that put_sized() has put there.
class MessageSplitter {
 public:
  /// Room for a snapshot of two of the largest stacks.
  static constexpr size_t kLargestMessage = 10 << 20;

  void feed(ByteView bytes);
  /// Valid until the next feed(). Throws FormatError for a message that is too large.
  std::optional<ByteView> next();

 private:
  Bytes buffer_;
  size_t position_ = 0;
};

}  // namespace pmp::agent
