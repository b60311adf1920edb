#include "rsp/wire/packet.h"

#include <doctest/doctest.h>

#include <vector>

namespace pmp {
namespace {

/// What a link without acknowledgements makes of a stream that comes in pieces of this size.
std::vector<Bytes> packets_in(ByteView stream, size_t piece) {
  PacketReader reader;
  reader.expect_cut_packets();
  std::vector<Bytes> packets;
  for (size_t at = 0; at < stream.size(); at += piece) {
    reader.feed(stream.substr(at, piece));
    while (const auto packet = reader.next())
      packets.push_back((packet->notification ? "%" : "$") + (packet->damaged ? "damaged" : packet->payload));
  }
  return packets;
}

TEST_CASE("packets are found however the stream is split") {
  const Bytes stream = "+" + frame_packet("0* 1") + "%Stop:W00#97" + "$OK#00" + frame_packet("");
  for (size_t piece = 1; piece <= stream.size(); ++piece)
    CHECK(packets_in(stream, piece) == std::vector<Bytes>{"$00001", "%Stop:W00", "$damaged", "$"});
  CHECK(unescape_binary("a}]}\x04") == "a}$");
}

TEST_CASE("a packet that is cut short keeps its place, and takes no other with it") {
  const Bytes reply = frame_packet("F9;5%Stop:+-");
  for (const size_t piece : {1, 7, 1000}) {
    CHECK(packets_in(reply, piece) == std::vector<Bytes>{"$F9;5%Stop:+-"});
    for (size_t kept = 1; kept < reply.size(); ++kept) {
      const Bytes cut = reply.substr(0, kept);
      CHECK(packets_in(cut + "$OK#9a", piece) == std::vector<Bytes>{"$damaged", "$OK"});
      CHECK(packets_in(cut + cut + "$OK#9a", piece) == std::vector<Bytes>{"$damaged", "$damaged", "$OK"});
      CHECK(packets_in(cut + "%Stop:W00#97$OK#9a", piece) == std::vector<Bytes>{"$damaged", "%Stop:W00", "$OK"});
    }
    CHECK(packets_in("%Stop:W$OK#9a", piece) == std::vector<Bytes>{"%damaged", "$OK"});
  }
}

TEST_CASE("noise with a dollar sign makes no extra reply") {
  CHECK(packets_in("$0123$567#9c$OK#9a", 1) == std::vector<Bytes>{"$damaged", "$OK"});
  CHECK(packets_in("50% of $5\n$OK#9a", 1) == std::vector<Bytes>{"$OK"});
  CHECK_THROWS_AS(packets_in(Bytes(100'000, '$'), 1000), LinkError);
}

TEST_CASE("run lengths can't make a packet without bounds") {
  Bytes runs = "0";
  for (int i = 0; i < 20'000; ++i) runs += "*~";
  PacketReader reader;
  reader.feed(frame_packet(runs));
  CHECK_THROWS_AS(reader.next(), LinkError);
}

}  // namespace
}  // namespace pmp
