#include "target/remote/link.h"

#include <algorithm>

#include "base/units.h"

namespace pmp {

void Link::send(std::string_view request, OnReply handler) {
  unsent_ += frame_packet(request);
  pending_.push_back({std::move(handler), now()});
}

void Link::flush() {
  if (!unsent_.empty()) transport_->write(std::exchange(unsent_, {}));
}

void Link::poll(Nanos deadline) {
  flush();
  const Nanos overdue = pending_.empty() ? kNever : std::max(pending_.front().sent, last_reply_) + timeout_;
  const ByteView bytes = transport_->read(std::min(deadline, overdue));
  const Nanos at = now();
  reader_.feed(bytes);
  bool answered = false;
  while (auto packet = reader_.next()) {
    const Reply reply{std::move(packet->payload), at, packet->damaged};
    if (packet->notification) {
      if (on_notification_) on_notification_(reply);
      continue;
    }
    if (acknowledging_) unsent_ += reply.damaged ? '-' : '+';
    if (pending_.empty() || (acknowledging_ && reply.damaged)) continue;
    const Pending request = std::move(pending_.front());
    pending_.pop_front();
    answered = true;
    damaged_replies_ += reply.damaged ? 1 : 0;
    last_reply_ = at;
    round_trip_ = std::min(round_trip_, at - request.sent);
    if (request.handler) request.handler(reply);
  }
  if (!answered && at >= overdue) fail<LinkError>("the stub has not answered for {}", format_duration(timeout_));
  flush();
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
  const auto answer = std::make_shared<std::optional<Reply>>();
  send(request, [answer](const Reply& reply) { *answer = reply; });
  wait([&] { return answer->has_value(); });
  return **answer;
}

}  // namespace pmp
