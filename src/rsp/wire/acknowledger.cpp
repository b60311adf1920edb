#include "rsp/wire/acknowledger.h"

#include <algorithm>

namespace pmp {

/// A USB adapter keeps bytes back for up to 16 ms, and a busy board takes its time.
Nanos Acknowledger::patience() const {
  constexpr Nanos kLeast = 60 * kMillisecond;
  return (std::max(kLeast, 4 * latency_) + 32 * byte_time_) << std::min(timeouts_, 4);
}

void Acknowledger::send(Bytes framed, bool answered, Nanos time, Bytes& out) {
  request_ = std::move(framed);
  answered_ = answered;
  timeouts_ = 0;
  transmit(time, out);
}

void Acknowledger::transmit(Nanos time, Bytes& out) {
  // gdbserver repeats its last reply for every byte until it gets a '+', so that is sent once more. It has to go with a
  // request: a byte on its own has gdbserver wait for a packet, and report no stops meanwhile.
  out += noisy_ ? "+" + request_ : request_;
  acknowledged_ = false;
  refusals_ = 0;
  sent_at_ = active_at_ = time + static_cast<Nanos>(request_.size()) * byte_time_;
}

void Acknowledger::hear(Nanos time, bool faulty) {
  noisy_ |= faulty;
  if (faulty && is_busy() && acknowledged_) refusals_ = std::max(refusals_, 1);
  active_at_ = std::max(active_at_, time);
  if (time < calm_at_) calm_at_ = time + patience();
}

void Acknowledger::finish(Nanos time) {
  // A request that went twice may be answered twice, so the line has to fall silent before the next.
  const bool repeated = std::exchange(timeouts_, 0) > 0;
  if (repeated) calm_at_ = time + patience();
  request_.clear();
}

bool Acknowledger::accept(const PacketReader::Packet& packet, bool event, Nanos time, Bytes& out) {
  if (packet.acknowledgement != 0) {
    if (!is_busy() || acknowledged_) return false;
    if (packet.acknowledgement == '-') {
      ++repetitions_;
      transmit(time, out);
      return false;
    }
    acknowledged_ = true;
    latency_ = std::max(time - sent_at_, latency_ - latency_ / 16);
    if (!answered_) finish(time);
    return false;
  }
  // Before the acknowledgement of a request, what comes is as a rule the reply to the one before, once more.
  const bool early = is_busy() && !acknowledged_ && noisy_;
  if (packet.damaged) {
    if (early) return false;
    ++refusals_;
    ++repetitions_;
    out += '-';
    return false;
  }
  if (early && packet.payload == last_reply_) return false;
  out += '+';
  last_reply_ = packet.payload;
  if (is_busy() && (event ? !answered_ : answered_)) finish(time);
  return true;
}

Nanos Acknowledger::deadline(bool amiss) const {
  const bool expecting = is_busy() && (!acknowledged_ || refusals_ > 0);
  const Nanos retry = noisy_ && (expecting || amiss) ? active_at_ + patience() : kNever;
  return calm_at_ > active_at_ ? std::min(retry, calm_at_) : retry;
}

void Acknowledger::after_silence(bool amiss, Nanos time, Bytes& out) {
  constexpr int kMostRefusals = 4;
  if (calm_at_ <= time) calm_at_ = 0;
  if (time < deadline(amiss)) return;
  active_at_ = time;
  ++repetitions_;
  if (!is_busy() || (acknowledged_ && ++refusals_ <= kMostRefusals)) {
    out += '-';
  } else if (!answered_ && timeouts_ == 2) {
    finish(time);  // A target that was resumed acknowledges nothing more.
  } else {
    ++timeouts_;
    transmit(time, out);
  }
}

}  // namespace pmp
