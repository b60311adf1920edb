#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "target/remote/packet.h"
#include "target/remote/transport.h"

namespace pmp {

struct Reply {
  Bytes data;
  Nanos at = 0;  ///< When it arrived.
  bool damaged = false;

  bool ok() const { return data == "OK"; }
  /// An error, an unknown request, or a reply that did not arrive whole.
  bool failed() const { return data.empty() || (data[0] == 'E' && (data.size() == 3 || data.starts_with("E."))); }
};

/// Requests and replies over a transport, any number of them in flight. Single-threaded.
class Link {
 public:
  /// Handlers may send, but not wait.
  using OnReply = std::function<void(const Reply&)>;

  /// A request that has had no answer for `timeout` ends the link.
  Link(std::unique_ptr<Transport> transport, Nanos timeout) : transport_(std::move(transport)), timeout_(timeout) {}

  void set_timeout(Nanos timeout) { timeout_ = timeout; }
  void stop_acknowledging() { acknowledging_ = false; }
  void on_notification(OnReply handler) { on_notification_ = std::move(handler); }
  /// The shortest that has been seen.
  Nanos round_trip() const { return round_trip_; }
  uint64_t damaged_replies() const { return damaged_replies_; }
  const Bytes& noise() const { return reader_.noise(); }

  /// Queues a request. All that is queued leaves in one write, at the next flush, poll or wait.
  void send(std::string_view request, OnReply handler = {});
  void flush();
  /// Handles what arrives next, or returns at the deadline.
  void poll(Nanos deadline);
  /// False at the deadline.
  bool wait(const std::function<bool()>& done, Nanos deadline = kNever);
  void wait_for_replies();
  Reply call(std::string_view request);

 private:
  struct Pending {
    OnReply handler;
    Nanos sent;
  };

  std::unique_ptr<Transport> transport_;
  Nanos timeout_;
  PacketReader reader_;
  Bytes unsent_;
  std::deque<Pending> pending_;
  OnReply on_notification_;
  bool acknowledging_ = true;
  uint64_t damaged_replies_ = 0;
  Nanos last_reply_ = 0;
  Nanos round_trip_ = kNever;
};

}  // namespace pmp
