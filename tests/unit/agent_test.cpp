#include <doctest/doctest.h>

#include <deque>

#include "base/error.h"
#include "capture/agent/protocol/commands.h"
#include "capture/agent/protocol/pacer.h"
#include "capture/agent/protocol/report_encoder.h"
#include "capture/agent/report_decoder.h"
#include "capture/agent/upload.h"
#include "fuzz/made_up_snapshots.h"

namespace pmp::agent {
namespace {

Bytes stream_of(const std::vector<Snapshot>& snapshots) {
  ReportEncoder encoder;
  for (const Snapshot& snapshot : snapshots) encoder.add(snapshot);
  return encoder.take();
}

void check_same_snapshot(const Snapshot& got, const Snapshot& sent) {
  CHECK(std::tie(got.pid, got.tid, got.thread_name) == std::tie(sent.pid, sent.tid, sent.thread_name));
  CHECK(std::tie(got.tick.index, got.tick.time, got.weight, got.hold) ==
        std::tie(sent.tick.index, sent.tick.time, sent.weight, sent.hold));
  CHECK(std::tie(got.running, got.reused) == std::tie(sent.running, sent.reused));
  if (sent.reused) return;
  CHECK(got.arch == sent.arch);
  CHECK(std::tie(got.registers.pc, got.registers.known, got.registers.value) ==
        std::tie(sent.registers.pc, sent.registers.known, sent.registers.value));
  REQUIRE(got.memory.size() == 1);
  CHECK(got.memory[0].start == sent.memory[0].start);
  CHECK((got.memory[0].bytes == sent.memory[0].bytes));
  REQUIRE(got.map->mappings.size() == sent.map->mappings.size());
  CHECK(got.map->mappings.back().range == sent.map->mappings.back().range);
  CHECK(got.map->mappings[0].file->head == sent.map->mappings[0].file->head);
}

struct PacedLink {
  double rate = 0;           ///< In the second half of the minute.
  uint64_t most_behind = 0;  ///< Bytes, in that half.
};

/// A minute in which 1,000 ticks a second are asked for, and each makes 100 bytes.
PacedLink pace(uint64_t bytes_per_second, Nanos round_trip) {
  constexpr Nanos kRound = 100 * kMillisecond;
  Pacer pacer(5 * kRound + 3 * round_trip, 0);
  Pacer::Progress progress;
  std::deque<uint64_t> carried(static_cast<size_t>(2 + 2 * round_trip / kRound));
  PacedLink result;
  Nanos slot = 0;
  for (Nanos next_tick = 0; (progress.time += kRound) <= 60 * kSecond; slot = pacer.update(progress)) {
    const bool counts = progress.time > 30 * kSecond;
    for (; next_tick < progress.time; next_tick += std::max(slot, kMillisecond)) {
      ++progress.ticks;
      progress.produced += 100;
      result.rate += counts ? 1 / 30.0 : 0;
    }
    carried.push_back(std::min(progress.produced, carried.back() + bytes_per_second / 10));
    progress.acknowledged = carried.front();
    carried.pop_front();
    if (counts) result.most_behind = std::max(result.most_behind, progress.produced - progress.acknowledged);
  }
  return result;
}

}  // namespace

TEST_CASE("snapshots reach pmp as the agent took them, however the stream is cut") {
  for (const size_t piece : {1, 7, 100'000}) {
    const std::vector<Snapshot> sent = made_up_snapshots(piece, 100);
    const Bytes stream = stream_of(sent);
    CaptureQueue queue;
    ReportDecoder decoder(queue, 99, {});
    for (size_t at = 0; at < stream.size(); at += piece) decoder.feed(ByteView(stream).substr(at, piece));
    const std::vector<Snapshot> got = queue.take().snapshots;
    REQUIRE(got.size() == sent.size());
    for (size_t i = 0; i < got.size(); ++i) check_same_snapshot(got[i], sent[i]);
  }
}

TEST_CASE("only what has changed in a stack is sent") {
  // Each stack has about 2,000 random bytes.
  CHECK(stream_of(made_up_snapshots(1, 1000)).size() < 1000 * 100);
}

TEST_CASE("the agent forgets old threads, and pmp with it") {
  std::vector<Snapshot> sent = made_up_snapshots(2, 3000);
  std::erase_if(sent, [](const Snapshot& snapshot) { return snapshot.reused; });
  for (size_t i = 0; i < sent.size(); ++i) sent[i].tid = static_cast<int>(100 + i % 1500);
  REQUIRE(1500 * (sent[0].memory[0].bytes.size() + 700) > kLargestHistory);
  CaptureQueue queue;
  ReportDecoder(queue, 99, {}).feed(stream_of(sent));
  check_same_snapshot(queue.take().snapshots.back(), sent.back());
}

TEST_CASE("a second agent's ticks and counts are added to the first one's") {
  CaptureQueue queue;
  for (int agent = 0; agent < 2; ++agent) {
    ReportEncoder encoder;
    Facts facts;
    facts.set(fact::kKind, TargetKind::local);
    for (const int lost : {1, 3}) {
      facts.set(fact::kLost, lost);
      facts.set(fact::kDuration, lost * kSecond);
      encoder.add(facts);
    }
    ReportDecoder(queue, 99, {0, queue.facts().number(fact::kDuration)}).feed(encoder.take());
  }
  CHECK(queue.facts().number(fact::kLost) == 6);
  CHECK(queue.facts().number(fact::kDuration) == 6 * kSecond);
  CHECK_FALSE(queue.facts().has(fact::kKind));
}

TEST_CASE("what no agent would send is refused") {
  Snapshot snapshot = made_up_snapshots(3, 1)[0];
  Bytes stream;
  SUBCASE("another version") { stream = std::string_view("\x02\x00\x7f", 3); }
  SUBCASE("a huge message") { stream = stream_of({}) + "\xff\xff\xff\x7f"; }
  SUBCASE("a path that climbs out of the sysroot") {
    auto map = std::make_shared<MemoryMap>(*snapshot.map);
    map->mappings[0].path = "/../etc/shadow";
    snapshot.map = map;
    stream = stream_of({snapshot});
  }
  SUBCASE("a negative weight") {
    snapshot.weight = -1;
    stream = stream_of({snapshot});
  }
  SUBCASE("a stack beyond the limit") {
    snapshot.memory[0].bytes.resize(2 * kMaxStackCopy);
    stream = stream_of({snapshot});
  }
  CaptureQueue queue;
  CHECK_THROWS_AS(ReportDecoder(queue, 99, {}).feed(stream), FormatError);
}

TEST_CASE("a command arrives with its fields") {
  Start sent{.choice = {.command = {"/app/x", "a b", ""}}, .capture = {.wall = true}, .paused = true};
  sent.sampling.max_overhead = 0.25;
  Bytes stream;
  put_command(stream, sent);
  MessageSplitter messages;
  messages.feed(stream);
  const Start got = std::get<Start>(decode_command(messages.next().value()));
  CHECK(got.choice.command == sent.choice.command);
  CHECK(got.capture.wall);
  CHECK(got.sampling.max_overhead == 0.25);
  CHECK(got.sampling.duration == kNever);
  CHECK(got.samples == UINT64_MAX);
  CHECK(got.paused);
}

TEST_CASE("a header that is blank, or half written, is not believed") {
  const Bytes first = ChannelHeader{0x01ff, 5, 1}.encode();
  const Bytes second = ChannelHeader{0x0200, 5, 2}.encode();
  CHECK(ChannelHeader::decode(second).value().written == 0x0200);
  CHECK_FALSE(ChannelHeader::decode(Bytes(ChannelHeader::kSize, '\0')));
  for (size_t cut = 1; cut < ChannelHeader::kSize; ++cut)
    CHECK_FALSE(ChannelHeader::decode(second.substr(0, cut) + first.substr(cut)));
}

TEST_CASE("the agent keeps its rate on a link that is fast enough, however long") {
  CHECK(pace(200'000, 0).rate == doctest::Approx(1000).epsilon(0.01));
  CHECK(pace(200'000, 200 * kMillisecond).rate == doctest::Approx(1000).epsilon(0.01));
}

TEST_CASE("on a slow link the agent takes the rate that the link can carry") {
  for (const uint64_t bytes_per_second : {5'000, 20'000, 80'000}) {
    const PacedLink link = pace(bytes_per_second, 100 * kMillisecond);
    CHECK(link.rate == doctest::Approx(static_cast<double>(bytes_per_second) / 100).epsilon(0.15));
    CHECK(link.most_behind < 3 * bytes_per_second);
  }
}

TEST_CASE("a noexec file system is told by the innermost and latest mount") {
  constexpr std::string_view kMounts =
      "root / ext4 rw 0 0\ntmpfs /tmp tmpfs rw 0 0\ntmpfs /tmp tmpfs rw,noexec 0 0\ntmpfs /tmp/ok tmpfs rw 0 0\n"
      "tmpfs /a\\040b tmpfs noexec 0 0\n";
  CHECK(forbids_programs(kMounts, "/tmp/x"));
  CHECK(forbids_programs(kMounts, "/a b/x"));
  CHECK_FALSE(forbids_programs(kMounts, "/tmp/ok/x"));
  CHECK_FALSE(forbids_programs(kMounts, "/tmpfiles/x"));
}

}  // namespace pmp::agent
