#pragma once

#include <deque>
#include <optional>

#include "base/bytes.h"
#include "base/error.h"

namespace pmp {

/// The connection to the stub is of no more use.
class LinkError : public Error {
 public:
  using Error::Error;
};

/// The other side has closed it.
class LinkClosed : public LinkError {
 public:
  using LinkError::LinkError;
};

/// The most that pmp takes in one packet, after run lengths are expanded.
constexpr size_t kMaxPacket = 1 << 20;

/// `$payload#checksum`.
Bytes frame_packet(std::string_view payload);
/// Binary data as a request carries it.
Bytes escape_binary(ByteView data);
/// Undoes the `}` escapes of binary data.
Bytes unescape_binary(ByteView data);

/// Cuts a stream of bytes into packets, however it was split on the way.
class PacketReader {
 public:
  struct Packet {
    Bytes payload;
    bool notification = false;
    bool damaged = false;
    char acknowledgement = 0;  ///< '+' or '-', in place of a packet.
    size_t size = 0;           ///< On the line.
  };

  void feed(ByteView bytes);
  /// Throws LinkError for a packet beyond kMaxPacket.
  std::optional<Packet> next();
  /// The first bytes that were part of no packet and no acknowledgement.
  const Bytes& noise() const { return noise_; }
  /// Counts stray bytes and damaged packets.
  uint64_t faults() const { return faults_; }
  /// Counts those that were replies which the stub has cut short, and so are no sign of a bad line.
  uint64_t cut_replies() const { return cut_replies_; }
  /// Counts those that look like what is left of the report of a stop.
  uint64_t lost_reports() const { return lost_reports_; }
  void report_acknowledgements() { acknowledgements_ = true; }
  /// gdbserver drops the rest of a packet if the target gets a signal while the packet waits for room on the link.
  /// Without acknowledgements it is not sent again, so from now on it is given out as a damaged one, once the next
  /// has come. Otherwise each later reply would be taken for that of the request before.
  void expect_cut_packets() { expects_cuts_ = true; }
  /// Whether a packet has begun and not ended, or stray bytes came last.
  bool is_amiss() const { return astray_ || position_ < buffer_.size(); }
  /// Gives up on those, after a silence.
  void start_afresh();

 private:
  void discard(ByteView bytes);
  /// Where another packet begins before the end of the current one, or npos.
  size_t start_within(size_t end) const;
  void skip_cut_packet(size_t end);
  void take_packet(size_t end);

  Bytes buffer_;
  size_t position_ = 0;
  std::deque<Packet> cut_;  ///< Since the last packet that had an end.
  std::deque<Packet> ready_;
  Bytes noise_;
  uint64_t faults_ = 0;
  uint64_t cut_replies_ = 0;
  uint64_t lost_reports_ = 0;
  Bytes discarded_;
  bool acknowledgements_ = false;
  bool expects_cuts_ = false;
  bool astray_ = false;
};

}  // namespace pmp
