#include "rsp/wire/link.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace pmp {

Link::Link(std::unique_ptr<Transport> transport, Nanos timeout, Tracer tracer)
    : transport_(std::move(transport)),
      traits_(transport_->traits()),
      timeout_(timeout),
      tracer_(std::move(tracer)),
      acknowledger_(std::in_place, traits_.byte_time, traits_.noisy) {
  reader_.report_acknowledgements();
}

void Link::stop_acknowledging() {
  acknowledger_.reset();
  reader_.expect_cut_packets();
}

void Link::trace(std::string_view direction, ByteView bytes) const {
  constexpr size_t kLongest = 400;
  if (!tracer_) return;
  const std::string rest = bytes.size() > kLongest ? fmt::format("... ({} bytes)", with_commas(bytes.size())) : "";
  tracer_(fmt::format("{:10.6f} {} {}{}", to_seconds(now() - opened_at_), direction,
                      printable(bytes.substr(0, kLongest)), rest));
}

void Link::send(std::string_view request, OnReply handler) {
  constexpr size_t kMostPending = 1 << 20;
  if (pending_.size() == kMostPending) fail<LinkError>("the stub reports events without end, and answers nothing");
  const bool asks_for_stop = request == "?" || request == "s" || request == "vStopped" ||
                             request.starts_with("vAttach") || request.starts_with("vRun");
  pending_.push_back({frame_packet(request), std::move(handler), true, asks_for_stop, bulk_, now()});
}

void Link::send_unanswered(std::string_view request) {
  pending_.push_back({frame_packet(request), {}, false, false, false, now()});
}

void Link::send_byte(char byte) { pending_.push_back({Bytes(1, byte), {}, false, false, false, now()}); }

void Link::send_last(std::string_view request) {
  trace("->", request);
  transport_->write(acknowledger_ ? "+" + frame_packet(request) + "+" : frame_packet(request));
}

void Link::transmit_next() {
  const auto request = pending_.begin() + static_cast<ptrdiff_t>(transmitted_);
  const ByteView framed = request->framed;
  const bool is_packet = framed.size() > 1;
  trace("->", is_packet ? framed.substr(1, framed.size() - 4) : framed);
  request->sent = now();
  bulk_bytes_ += request->bulk ? framed.size() : 0;
  if (acknowledger_ && is_packet) {
    acknowledger_->send(request->framed, request->answered, request->sent, unsent_);
  } else {
    unsent_ += framed;
  }
  if (request->answered || (acknowledger_ && is_packet)) {
    ++transmitted_;
  } else {
    pending_.erase(request);
  }
}

void Link::flush() {
  if (transmitted_ > 0 && !pending_.front().answered && !acknowledger_->is_busy()) {
    pending_.pop_front();
    --transmitted_;
  }
  while (transmitted_ < pending_.size() && (!acknowledger_ || acknowledger_->is_free(now()))) transmit_next();
  bytes_ += unsent_.size();
  if (!unsent_.empty()) transport_->write(std::exchange(unsent_, {}));
}

bool Link::is_event(const PacketReader::Packet& packet) const {
  const ByteView text = packet.payload;
  if (transmitted_ == 0 || !pending_.front().answered) return true;
  if (!on_event_ || text.empty()) return false;
  if (text[0] == 'O') return text != "OK";
  return !pending_.front().asks_for_stop && contains("TSWX", text.substr(0, 1));
}

/// A busy host reads replies late. The kernel notes their arrival by a clock that can be set, so it is only believed
/// where it is possible.
Nanos Link::arrival_before(Nanos read_at) const {
  const Nanos noted = read_at - transport_->read_delay();
  return noted <= read_at && noted >= (pending_.empty() ? last_reply_ : pending_.front().sent) ? noted : read_at;
}

void Link::take(PacketReader::Packet packet, Nanos at, Nanos arrived_at) {
  bytes_received_ += packet.size;
  // '$' and '%' differ in one bit, which the checksum does not cover.
  if (traits_.noisy && !packet.damaged) {
    packet.notification = packet.payload.starts_with("Stop:") || packet.payload.starts_with("oocd");
  }
  if (packet.acknowledgement == '-') trace("<-", "(asks for the packet again)");
  if (packet.acknowledgement == 0)
    trace(packet.notification ? "<%" : "<-", packet.damaged ? "(damaged)" : packet.payload);
  if (packet.notification) {
    if (on_notification_) on_notification_({std::move(packet.payload), arrived_at, packet.damaged});
    return;
  }
  const bool event = is_event(packet);
  if (acknowledger_ ? !acknowledger_->accept(packet, event, at, unsent_) : packet.acknowledgement != 0) return;
  const Reply reply{std::move(packet.payload), arrived_at, packet.damaged};
  if (event) {
    if (on_event_) on_event_(reply);
    return;
  }
  const Pending request = std::move(pending_.front());
  pending_.pop_front();
  --transmitted_;
  damaged_replies_ += reply.damaged ? 1 : 0;
  bulk_bytes_ += request.bulk ? packet.size : 0;
  service_time_ = at - std::max(last_reply_, request.sent);
  last_reply_ = at;
  round_trip_ = std::min(round_trip_, arrived_at - request.sent);
  if (request.handler) request.handler(reply);
}

/// Only the next packet shows that one was cut short, so after a silence pmp asks for one. That takes non-stop mode, in
/// which a request can be sent at any time.
Nanos Link::time_to_prompt() const {
  constexpr Nanos kPatience = 100 * kMillisecond;
  if (acknowledger_ || !on_notification_ || !reader_.is_amiss() || silent_since_ == kNever) return kNever;
  return silent_since_ + kPatience + 2 * std::min(round_trip_, timeout_);
}

void Link::poll(Nanos deadline) {
  flush();
  const Nanos answered_at = last_reply_;
  const Nanos overdue = pending_.empty() ? kNever : std::max(pending_.front().sent, last_reply_) + timeout_;
  const Nanos retry = acknowledger_ ? acknowledger_->deadline(reader_.is_amiss()) : kNever;
  const ByteView bytes = transport_->read(std::min({deadline, overdue, retry, time_to_prompt()}));
  const Nanos at = now();
  const Nanos arrived_at = arrival_before(at);
  if (!bytes.empty()) silent_since_ = at;
  bytes_ += bytes.size();
  reader_.feed(bytes);
  for (uint64_t faults = reader_.faults(); !bytes.empty();) {
    auto packet = reader_.next();
    if (acknowledger_) acknowledger_->hear(at, reader_.faults() != faults);
    if (!packet) break;
    take(std::move(*packet), at, arrived_at);
  }
  if (bytes.empty() && at >= retry) {
    acknowledger_->after_silence(reader_.is_amiss(), at, unsent_);
    reader_.start_afresh();
    if (!unsent_.empty()) trace("->", "(after a silence) " + unsent_);
  }
  if (at >= time_to_prompt()) {
    silent_since_ = kNever;
    send("vMustReplyEmpty");
  }
  flush();
  if (last_reply_ == answered_at && at >= overdue && !pending_.empty()) {
    fail<LinkError>("the stub has not answered for {}", format_duration(timeout_));
  }
}

bool Link::wait(const std::function<bool()>& done, Nanos deadline) {
  flush();
  while (!done()) {
    if (now() >= deadline) return false;
    poll(std::min(deadline, now() + timeout_));
  }
  return true;
}

void Link::wait_for_replies() {
  wait([this] { return pending_.empty(); });
}

Reply Link::call(std::string_view request) {
  return await([&](OnReply done) { send(request, std::move(done)); });
}

Reply Link::await(const std::function<void(OnReply)>& queue_request) {
  const auto answer = std::make_shared<std::optional<Reply>>();
  queue_request([answer](const Reply& reply) { *answer = reply; });
  wait([&] { return answer->has_value(); });
  return **answer;
}

}  // namespace pmp
