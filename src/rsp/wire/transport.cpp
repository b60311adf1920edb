#include "rsp/wire/transport.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <cstring>
#include <span>

// Boost 1.74 needs this first.
#include <utility>

// Asio, in no other file.
#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "base/text.h"
#include "rsp/wire/packet.h"
#include "rsp/wire/serial_port.h"
#include "rsp/wire/stub_program.h"

namespace pmp {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Stream = asio::generic::stream_protocol;

std::pair<std::string, std::string> split_address(const std::string& address) {
  std::string_view rest = address;
  for (const std::string_view prefix : {"tcp:", "tcp4:", "tcp6:"}) {
    if (rest.starts_with(prefix) && contains(rest.substr(prefix.size()), ":")) rest.remove_prefix(prefix.size());
  }
  const size_t colon = rest.rfind(':');
  if (colon == std::string_view::npos || parse_integer<uint16_t>(rest.substr(colon + 1)).value_or(0) == 0 ||
      rest.starts_with("udp:") || contains(rest, "/")) {
    fail<UsageError>(
        "'{}' is not an address; write HOST:PORT, such as 192.168.7.2:2345, or /dev/ttyUSB0, ssh://user@board or "
        "'| command'",
        address);
  }
  std::string_view host = rest.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host.empty() ? "localhost" : host), std::string(rest.substr(colon + 1))};
}

/// Like read(). If the socket notes when bytes arrive, `delay` becomes the time since the last of these did.
ssize_t receive(int socket, std::span<char> buffer, Nanos& delay) {
  iovec place{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> notes{};
  msghdr message{.msg_iov = &place, .msg_iovlen = 1, .msg_control = notes.data(), .msg_controllen = notes.size()};
  const ssize_t size = recvmsg(socket, &message, 0);
  if (const cmsghdr* note = CMSG_FIRSTHDR(&message); size > 0 && note != nullptr) {
    timespec arrival{};
    std::memcpy(&arrival, CMSG_DATA(note), sizeof arrival);
    delay = read_clock(CLOCK_REALTIME) - from_timespec(arrival);
  }
  return size;
}

/// A socket or a terminal.
class DescriptorTransport final : public Transport {
 public:
  DescriptorTransport() = default;
  DescriptorTransport(const DescriptorTransport&) = delete;
  DescriptorTransport& operator=(const DescriptorTransport&) = delete;
  ~DescriptorTransport() override {
    // To close a socket with bytes unread would reset it, and the stub might lose our last request.
    if (!stream_.is_open() || shutdown(stream_.native_handle(), SHUT_WR) != 0) return;
    try {
      const Nanos deadline = now() + 200 * kMillisecond;
      while (now() < deadline) read(deadline);
    } catch (const std::exception&) {
      return;
    }
  }

  void connect(const std::string& address, const std::vector<Stream::endpoint>& endpoints, Nanos deadline) {
    error_code error;
    bool done = false;
    Stream::socket socket(context_);
    asio::async_connect(socket, endpoints, [&](const error_code& result, const Stream::endpoint& /*chosen*/) {
      error = result;
      done = true;
    });
    run_until(deadline, done);
    if (!done) fail<LinkError>("no answer from {}; check the address, the cable and any firewall", address);
    if (error == asio::error::connection_refused) {
      fail<LinkError>(
          "connection refused by {}; start the stub first: gdbserver --multi :PORT on a board, or the probe's "
          "server",
          address);
    }
    if (error) fail<LinkError>("cannot connect to {}: {}; check the address and the network", address, error.message());
    socket.set_option(tcp::no_delay(true), error);
    const int on = 1;
    notes_arrivals_ = setsockopt(socket.native_handle(), SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) == 0;
    use(socket.native_handle());
  }

  void adopt(const Fd& fd, Traits traits, std::unique_ptr<StubProgram> program = nullptr) {
    use(fd.get());
    traits_ = traits;
    program_ = std::move(program);
  }

  std::vector<Stream::endpoint> resolve(const std::string& address) {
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

  Traits traits() const override { return traits_; }

  void write(ByteView bytes) override {
    unsent_.append(bytes);
    send_more();
  }

  ByteView read(Nanos deadline) final {
    delay_ = 0;
    if (!std::exchange(reading_, true)) {
      stream_.async_wait(asio::posix::descriptor_base::wait_read, [this](const error_code& error) {
        failure_ = error;
        arrived_ = true;
      });
    }
    run_until(deadline, arrived_);
    if (!arrived_) return {};
    const size_t received = failure_ ? 0 : take_incoming();
    if (failure_ && program_) throw LinkClosed(program_->describe_end());
    if (failure_ == asio::error::eof) fail<LinkClosed>("the other side closed the connection");
    if (failure_ == asio::error::connection_reset) fail<LinkClosed>("the connection broke ({})", failure_.message());
    if (failure_) fail<LinkError>("the connection broke ({})", failure_.message());
    reading_ = arrived_ = false;
    // A stub behind a tunnel that delays small writes would otherwise wait for our delayed acknowledgement.
    const int on = 1;
    setsockopt(stream_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    return {incoming_.data(), received};
  }

  Nanos read_delay() const override { return delay_; }

 private:
  void use(int fd) {
    stream_.assign(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    stream_.non_blocking(true);
  }

  size_t take_incoming() {
    const int fd = stream_.native_handle();
    const ssize_t size =
        notes_arrivals_ ? receive(fd, incoming_, delay_) : ::read(fd, incoming_.data(), incoming_.size());
    if (size == 0) failure_ = asio::error::eof;
    if (size < 0 && errno != EAGAIN && errno != EINTR) failure_.assign(errno, asio::error::get_system_category());
    return static_cast<size_t>(std::max<ssize_t>(size, 0));
  }

  void send_more() {
    if (!sending_.empty() || unsent_.empty()) return;
    sending_ = std::exchange(unsent_, {});
    // A failure shows when reading.
    asio::async_write(stream_, asio::buffer(sending_), [this](const error_code& /*error*/, size_t /*size*/) {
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

  std::unique_ptr<StubProgram> program_;
  Traits traits_;
  asio::io_context context_{1};
  asio::posix::stream_descriptor stream_{context_};
  asio::steady_timer timer_{context_};
  Bytes unsent_;
  Bytes sending_;
  std::array<char, 65536> incoming_{};
  bool notes_arrivals_ = false;
  Nanos delay_ = 0;
  bool reading_ = false;
  bool arrived_ = false;
  error_code failure_;
};

}  // namespace

std::unique_ptr<Transport> connect_to(const std::string& address, Nanos deadline, const TransportOptions& options) {
  auto transport = std::make_unique<DescriptorTransport>();
  const std::string path = address.starts_with("unix:") ? address.substr(5) : address;
  struct stat file {};
  const bool exists = stat(path.c_str(), &file) == 0 && (S_ISCHR(file.st_mode) || S_ISSOCK(file.st_mode));
  if (trim(address).starts_with('|') || address.starts_with("ssh://")) {
    auto program = address.starts_with("ssh://")
                       ? std::make_unique<StubProgram>(ssh_command(options.ssh, address), "ssh")
                       : std::make_unique<StubProgram>(std::string(trim(address).substr(1)), "");
    const Fd line = program->take_line();
    transport->adopt(line, {.spawned = true}, std::move(program));
  } else if (exists && S_ISCHR(file.st_mode)) {
    constexpr Nanos kBitsPerByte = 10;
    transport->adopt(open_serial_port(path, options.baud), {kBitsPerByte * kSecond / options.baud, true});
  } else if (exists && path.size() < sizeof(sockaddr_un::sun_path)) {
    transport->connect(address, {asio::local::stream_protocol::endpoint(path)}, deadline);
  } else if (path.starts_with('/') || path.starts_with("./") || path != address) {
    fail<LinkError>("there is no socket or serial device {}; check the path, and that the cable is plugged in", path);
  } else {
    transport->connect(address, transport->resolve(address), deadline);
  }
  return transport;
}

}  // namespace pmp
