#include <arpa/inet.h>
#include <doctest/doctest.h>

#include "base/file.h"
#include "rsp/client/description.h"
#include "rsp/wire/acknowledger.h"
#include "rsp/wire/link.h"
#include "rsp/wire/stub_program.h"

namespace pmp {
namespace {

/// A noisy line, with time that moves only when it is told to.
struct NoisyLine {
  NoisyLine() { reader.report_acknowledgements(); }

  Bytes request(std::string_view text) {
    Bytes out;
    acknowledger.send(frame_packet(text), true, time, out);
    return out;
  }

  /// Gives what is sent in answer.
  Bytes hear(ByteView bytes) {
    Bytes out;
    const uint64_t faults = reader.faults();
    reader.feed(bytes);
    while (const auto packet = reader.next()) {
      if (acknowledger.accept(*packet, !acknowledger.is_busy(), time, out)) replies.push_back(packet->payload);
    }
    acknowledger.hear(time, reader.faults() != faults);
    return out;
  }

  Bytes wait() {
    Bytes out;
    time = acknowledger.deadline(reader.is_amiss());
    REQUIRE(time < kNever);
    acknowledger.after_silence(reader.is_amiss(), time, out);
    reader.start_afresh();
    return out;
  }

  Acknowledger acknowledger{0, true};
  PacketReader reader;
  Nanos time = kSecond;
  std::vector<Bytes> replies;
};

TEST_CASE("a reply that a busy host reads late keeps the time of its arrival") {
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  REQUIRE(bind(listener.get(), generic, size) == 0);
  REQUIRE(listen(listener.get(), 1) == 0);
  REQUIRE(getsockname(listener.get(), generic, &size) == 0);
  const Nanos deadline = now() + 30 * kSecond;
  Link link(connect_to(fmt::format("127.0.0.1:{}", ntohs(address.sin_port)), deadline), 30 * kSecond);
  link.stop_acknowledging();
  const Fd stub(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));

  const Bytes packet = frame_packet("OK");
  Nanos asked_at = 0;
  Nanos arrived_at = kNever;
  Nanos read_at = 0;
  // The kernel takes a moment to begin noting the times.
  while (arrived_at >= read_at && now() < deadline) {
    link.send("g", [&](const Reply& reply) { arrived_at = reply.at; });
    link.flush();
    asked_at = now();
    REQUIRE(write(stub.get(), packet.data(), packet.size()) > 0);
    read_at = now();
    link.wait_for_replies();
  }
  CHECK(arrived_at < read_at);
  CHECK(arrived_at > asked_at - kSecond);
}

TEST_CASE("what a line damages is repeated") {
  NoisyLine line;
  const Bytes request = line.request("g");
  CHECK(line.hear("-") == request);
  CHECK(line.hear("+$OJ#9a") == "-");
  CHECK(line.hear("$OK9a").empty());
  CHECK(line.wait() == "-");
  CHECK(line.hear("$OK#9a") == "+");
  CHECK(line.replies == std::vector<Bytes>{"OK"});
}

TEST_CASE("a repeated reply is not taken for the next") {
  NoisyLine line;
  line.request("Hg1");
  line.hear("+$OK#9a");
  line.request("Hg2");
  line.hear("$OK#9a");
  CHECK(line.replies.size() == 1);
  line.hear("+" + frame_packet("E01"));
  CHECK(line.replies == std::vector<Bytes>{"OK", "E01"});
}

TEST_CASE("after a request has gone twice, the line has to fall silent") {
  NoisyLine line;
  const Bytes request = line.request("g");
  CHECK(line.wait() == request);
  line.hear("+$OK#9a");
  CHECK_FALSE(line.acknowledger.is_free(line.time));
  CHECK(line.wait().empty());
  CHECK(line.acknowledger.is_free(line.time));
}

TEST_CASE("an ssh address is quoted for both shells") {
  CHECK(ssh_command("ssh", "ssh://root@[::1]:22/a b")
            .ends_with(R"(-l 'root' -p '22' -- '::1' 'exec '\''/a b'\'' --once --multi -')"));
  CHECK_THROWS_AS(ssh_command("ssh", "ssh://a;b"), UsageError);
}

TEST_CASE("a memory map that calls everything RAM is not believed") {
  const auto map = [](const char* size) {
    return ram_in_memory_map(
        fmt::format("<memory-map><memory type='ram' start='0x20000000' length='{}'/></memory-map>", size));
  };
  CHECK(map("0x1000") == std::vector<Range>{{0x20000000, 0x20001000}});
  CHECK(map("0xe0000000").empty());
}

TEST_CASE("the size of a Cortex-M's exception frame") {
  const auto sp_after = [](uint64_t exc_return, uint64_t xpsr) {
    Registers registers;
    REQUIRE(arch_cortex_m().bare_metal.exceptions->unstack(
        exc_return, 0x1000, [&](Address /*any*/) { return std::optional(xpsr | 1 << 24); }, registers));
    return registers.value[arch_cortex_m().sp] - 0x1000;
  };
  CHECK(sp_after(0xfffffffd, 0) == 0x20);
  CHECK(sp_after(0xfffffff9, 0x200) == 0x24);
  CHECK(sp_after(0xffffffed, 0) == 0x68);
  CHECK(sp_after(0xffffffdd, 0) == 0x48);
}

}  // namespace
}  // namespace pmp
