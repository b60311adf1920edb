#include "target/remote/transport.h"

// Boost 1.74 needs this first.
#include <utility>

// Asio, in no other file.
#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "base/text.h"
#include "target/remote/packet.h"

namespace pmp {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

std::pair<std::string, std::string> split_address(const std::string& address) {
  std::string_view rest = address;
  if (rest.starts_with("tcp:") && contains(rest.substr(4), ":")) rest.remove_prefix(4);
  const size_t colon = rest.rfind(':');
  if (colon == std::string_view::npos || parse_integer<uint16_t>(rest.substr(colon + 1)).value_or(0) == 0) {
    fail<UsageError>("'{}' is not an address; write HOST:PORT, such as 192.168.7.2:2345", address);
  }
  std::string_view host = rest.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host.empty() ? "localhost" : host), std::string(rest.substr(colon + 1))};
}

using Stream = asio::generic::stream_protocol;

bool is_socket_path(const std::string& address) { return address.starts_with('/') || address.starts_with("./"); }

/// TCP or a Unix socket.
class SocketTransport final : public Transport {
 public:
  SocketTransport(const std::string& address, Nanos deadline) {
    error_code error;
    bool done = false;
    asio::async_connect(socket_, endpoints_of(address),
                        [&](const error_code& result, const Stream::endpoint& /*chosen*/) {
                          error = result;
                          done = true;
                        });
    run_until(deadline, done);
    if (!done) fail<LinkError>("no answer from {}; check the address, the cable and any firewall", address);
    if (error == asio::error::connection_refused) {
      fail<LinkError>("connection refused by {}; start the stub on the target first: gdbserver --attach :PORT PID",
                      address);
    }
    if (error) fail<LinkError>("cannot connect to {}: {}; check the address and the network", address, error.message());
    socket_.set_option(tcp::no_delay(true), error);
  }

  void write(ByteView bytes) override {
    unsent_.append(bytes);
    send_more();
  }

  ByteView read(Nanos deadline) override {
    if (!reading_) {
      reading_ = true;
      socket_.async_read_some(asio::buffer(incoming_), [this](const error_code& error, size_t size) {
        failure_ = error;
        received_ = size;
        arrived_ = true;
      });
    }
    run_until(deadline, arrived_);
    if (!arrived_) return {};
    if (failure_ == asio::error::eof) fail<LinkError>("the other side closed the connection");
    if (failure_) fail<LinkError>("the connection broke ({})", failure_.message());
    reading_ = arrived_ = false;
    // A stub behind a tunnel that delays small writes would otherwise wait for our delayed acknowledgement.
    const int on = 1;
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    return {incoming_.data(), received_};
  }

 private:
  std::vector<Stream::endpoint> endpoints_of(const std::string& address) {
    if (is_socket_path(address)) return {asio::local::stream_protocol::endpoint(address)};
    const auto [host, port] = split_address(address);
    error_code error;
    std::vector<Stream::endpoint> endpoints;
    for (const auto& found : tcp::resolver(context_).resolve(host, port, tcp::resolver::numeric_service, error)) {
      endpoints.emplace_back(found.endpoint());
    }
    if (error)
      fail<LinkError>("cannot find the host '{}': {}; check the name, or give its IP address", host, error.message());
    return endpoints;
  }

  void send_more() {
    if (!sending_.empty() || unsent_.empty()) return;
    sending_ = std::exchange(unsent_, {});
    // A failure shows when reading.
    asio::async_write(socket_, asio::buffer(sending_), [this](const error_code& /*error*/, size_t /*size*/) {
      sending_.clear();
      send_more();
    });
    context_.restart();
    context_.poll();
  }

  void run_until(Nanos deadline, const bool& done) {
    context_.restart();
    context_.poll();
    if (done) return;
    timer_.expires_after(std::chrono::nanoseconds(deadline - now()));
    timer_.async_wait([](const error_code& /*cancelled*/) {});
    context_.restart();
    while (!done && now() < deadline && context_.run_one() > 0) {
    }
  }

  asio::io_context context_{1};
  Stream::socket socket_{context_};
  asio::steady_timer timer_{context_};
  Bytes unsent_;
  Bytes sending_;
  std::array<char, 65536> incoming_{};
  size_t received_ = 0;
  bool reading_ = false;
  bool arrived_ = false;
  error_code failure_;
};

}  // namespace

std::unique_ptr<Transport> connect_to(const std::string& address, Nanos deadline) {
  return std::make_unique<SocketTransport>(address, deadline);
}

}  // namespace pmp
