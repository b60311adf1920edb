#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "rsp/wire/acknowledger.h"
#include "rsp/wire/packet.h"
#include "rsp/wire/transport.h"

namespace pmp {

struct Reply {
  Bytes data;
  Nanos at = 0;  ///< When it arrived.
  bool damaged = false;

  bool ok() const { return data == "OK"; }
  /// An error, an unknown request, or a reply that did not arrive whole.
  bool failed() const {
    return data.empty() ||
           (data[0] == 'E' && (data.size() == 3 || data.starts_with("E.") || data.substr(0, 4).ends_with(';')));
  }
};

/// Requests and replies over a transport. Any number can be queued; without acknowledgements, all of them are in
/// flight at once. Single-threaded.
class Link {
 public:
  /// Handlers may send, but not wait.
  using OnReply = std::function<void(const Reply&)>;
  /// Is given a line for all that passes.
  using Tracer = std::function<void(const std::string&)>;

  /// A request that has had no answer for `timeout` ends the link.
  Link(std::unique_ptr<Transport> transport, Nanos timeout, Tracer tracer = {});

  void set_timeout(Nanos timeout) { timeout_ = timeout; }
  Nanos timeout() const { return timeout_; }
  void stop_acknowledging();
  void on_notification(OnReply handler) { on_notification_ = std::move(handler); }
  /// For the packets that answer no request: a stop in all-stop mode, console output, a call for the host.
  void on_event(OnReply handler) { on_event_ = std::move(handler); }

  const Transport::Traits& traits() const { return traits_; }
  /// Each request waits for the reply before it.
  bool in_lockstep() const { return acknowledger_.has_value(); }
  bool is_idle() const { return pending_.empty(); }
  /// The shortest that has been seen.
  Nanos round_trip() const { return round_trip_; }
  Nanos last_reply_at() const { return last_reply_; }
  /// How long the last reply took, from its request or from the reply before, whichever was later.
  Nanos service_time() const { return service_time_; }
  uint64_t damaged_replies() const { return damaged_replies_; }
  /// Grows whenever something arrives damaged.
  uint64_t faults() const { return reader_.faults(); }
  uint64_t cut_replies() const { return reader_.cut_replies(); }
  /// Grows when the line seems to have damaged a notification.
  uint64_t lost_reports() const { return reader_.lost_reports(); }
  uint64_t repetitions() const { return acknowledger_ ? acknowledger_->repetitions() : 0; }
  const Bytes& noise() const { return reader_.noise(); }
  /// Both ways, but for the requests that were made as bulk, and their replies.
  uint64_t bytes() const { return bytes_ - bulk_bytes_; }
  /// Of the packets up to the one that is being handled.
  uint64_t bytes_received() const { return bytes_received_; }
  void set_bulk(bool bulk) { bulk_ = bulk; }

  /// Queues a request. All that is queued leaves in one write, at the next flush, poll or wait.
  void send(std::string_view request, OnReply handler = {});
  /// Queues one that has no reply, as a resume in all-stop mode.
  void send_unanswered(std::string_view request);
  /// Queues 0x03, or the '+' with which a client opens.
  void send_byte(char byte);
  /// For a link that is given up: sends a request at once, past all that waits.
  void send_last(std::string_view request);
  void flush();
  /// Handles what arrives next, or returns at the deadline.
  void poll(Nanos deadline);
  /// False at the deadline.
  bool wait(const std::function<bool()>& done, Nanos deadline = kNever);
  void wait_for_replies();
  /// Sends a request and waits for its reply.
  Reply call(std::string_view request);
  /// The same, for a request that `queue_request` queues with the handler that it is given.
  Reply await(const std::function<void(OnReply)>& queue_request);

 private:
  struct Pending {
    Bytes framed;
    OnReply handler;
    bool answered = true;
    bool asks_for_stop = false;
    bool bulk = false;
    Nanos sent = 0;
  };

  void transmit_next();
  Nanos time_to_prompt() const;
  Nanos arrival_before(Nanos read_at) const;
  void take(PacketReader::Packet packet, Nanos at, Nanos arrived_at);
  bool is_event(const PacketReader::Packet& packet) const;
  void trace(std::string_view direction, ByteView bytes) const;

  std::unique_ptr<Transport> transport_;
  Transport::Traits traits_;
  Nanos timeout_;
  Tracer tracer_;
  Nanos opened_at_ = now();
  PacketReader reader_;
  std::optional<Acknowledger> acknowledger_;
  Bytes unsent_;
  std::deque<Pending> pending_;
  size_t transmitted_ = 0;  ///< Of those.
  OnReply on_notification_;
  OnReply on_event_;
  uint64_t damaged_replies_ = 0;
  uint64_t bytes_ = 0;
  uint64_t bulk_bytes_ = 0;
  uint64_t bytes_received_ = 0;
  bool bulk_ = false;
  Nanos last_reply_ = 0;
  Nanos silent_since_ = kNever;  ///< kNever again after a prompt.
  Nanos round_trip_ = kNever;
  Nanos service_time_ = 0;
};

}  // namespace pmp
