#pragma once

#include <optional>

#include "base/clock.h"
#include "rsp/wire/packet.h"

namespace pmp {

/// The protocol's acknowledgements, with one request under way at a time. It gets a request and its reply across a
/// line that changes and loses bytes, and never takes the repetition of one reply for the next. It does no I/O: what
/// is to be sent is added to `out`.
class Acknowledger {
 public:
  explicit Acknowledger(Nanos byte_time, bool noisy) : byte_time_(byte_time), noisy_(noisy) {}

  bool is_free(Nanos time) const { return request_.empty() && time >= calm_at_; }
  bool is_busy() const { return !request_.empty(); }
  /// A request that is not `answered` is done once it is acknowledged.
  void send(Bytes framed, bool answered, Nanos time, Bytes& out);
  /// Bytes have come. `faulty`: not all were as they should be.
  void hear(Nanos time, bool faulty);
  /// Takes all that the reader gives but notifications. False if it is to be passed over. An `event` is a packet that
  /// answers no request.
  bool accept(const PacketReader::Packet& packet, bool event, Nanos time, Bytes& out);
  /// When to call after_silence(), if nothing comes.
  Nanos deadline(bool amiss) const;
  /// `amiss`: the reader had a part of a packet, or stray bytes.
  void after_silence(bool amiss, Nanos time, Bytes& out);
  uint64_t repetitions() const { return repetitions_; }

 private:
  Nanos patience() const;
  void transmit(Nanos time, Bytes& out);
  void finish(Nanos time);

  Nanos byte_time_;
  bool noisy_;
  Bytes request_;
  bool answered_ = false;
  bool acknowledged_ = false;
  int timeouts_ = 0;
  int refusals_ = 0;  ///< Of its reply, by us.
  std::optional<Bytes> last_reply_;
  Nanos sent_at_ = 0;
  Nanos active_at_ = 0;
  Nanos calm_at_ = 0;
  Nanos latency_ = 0;
  uint64_t repetitions_ = 0;
};

}  // namespace pmp
