#include <doctest/doctest.h>
#include <zstd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "made_profile.h"
#include "profile/merge.h"
#include "profile/recording_reader.h"
#include "profile/recording_writer.h"
#include "report/checks/codes.h"
#include "report/formats/profile_formats.h"
#include "report/model/live_profile.h"
#include "report/model/paths.h"

namespace pmp {
namespace {

constexpr Nanos kSlot = 10 * kMillisecond;

/// One sample for each of `stacks`, which are names joined by spaces, `repeats` times over.
Profile profile_of(const std::vector<std::string>& stacks, int repeats = 1, char separator = ' ') {
  CatalogBuilder builder;
  const Id module = builder.module({"/bin/app"});
  builder.thread(1, 1, "main");
  std::vector<Sample> samples;
  for (int i = 0; i < repeats; ++i) {
    for (const std::string& stack : stacks) {
      Sample sample{samples.size(), static_cast<Nanos>(samples.size()) * kSlot, kSlot};
      for (const std::string_view name : split(stack, separator)) {
        sample.stack = builder.node(
            sample.stack, builder.location({module, 0, false, false, {{builder.function({std::string(name)})}}}));
      }
      samples.push_back(sample);
    }
  }
  return made_profile(builder.catalog(), samples, samples.size(), kSlot);
}

Profile reopened(Bytes bytes) {
  const auto storage = std::make_shared<recording::Storage>();
  storage->rest = std::move(bytes);
  return read_recording(storage, "test");
}

Bytes as(std::string_view format, const Profile& profile) {
  Report report(profile, {});
  return writer_for(profile_writers(), format_named(format)).write(report, {});
}

}  // namespace

TEST_CASE("Wilson's interval has its published values") {
  CHECK(wilson(0.5, 100).low == doctest::Approx(0.4038).epsilon(1e-3));
  CHECK(wilson(0, 10).high == doctest::Approx(0.2775).epsilon(1e-3));
  CHECK(critical_value(0.05, 10) == doctest::Approx(2.228).epsilon(1e-3));
}

TEST_CASE("recursion counts once, and close shares are tied") {
  const Profile profile = profile_of({"main f f f", "main f g", "main h", "main h", "main h", "main h"}, 30);
  const Summary summary(profile, {});
  REQUIRE(summary.rows.size() == 4);
  CHECK((summary.rows[1].label.name == "f" && summary.rows[1].total.count == 60));
  CHECK((summary.rows[0].rank == 1 && summary.rows[1].rank == 2 && summary.rows[2].rank == 2));
}

TEST_CASE("long bursts are worth fewer samples, and the report says so") {
  std::vector<std::string> cycle(40, "a");
  cycle.resize(80, "b");
  const Profile profile = profile_of(cycle, 30);
  const Report report(profile, {});
  CHECK(report.summary.effective < 500);
  CHECK(report.warnings.at(0).code == warning::kCorrelated);
  CHECK(contains(report.warnings.at(0).message, "sample for 72.0 s more"));
}

TEST_CASE("stops that come late in bursts are warned of, with the share in doubt and a cure") {
  Profile profile = profile_of(std::vector<std::string>(200, "work"));
  profile.facts.set(fact::kLateTime, profile.duration / 10);
  // It sleeps for half of the time.
  profile.duration *= 2;
  const Report report(profile, {});
  const auto late =
      std::ranges::find_if(report.warnings, [](const Warning& each) { return each.code == warning::kLateStops; });
  REQUIRE(late != report.warnings.end());
  CHECK(contains(late->message, "Up to 10.0% of the time"));
  CHECK(contains(late->message, "taskset"));
}

TEST_CASE("a run that changes is not told to sample for longer") {
  const auto messages_of = [](const std::vector<std::string>& stacks, int64_t runs) {
    Profile profile = profile_of(stacks);
    profile.facts.set(fact::kRuns, runs);
    std::map<std::string, std::string> messages;
    for (const Warning& warning : Report(profile, {}).warnings)
      messages[std::string(warning.code.name)] = warning.message;
    return messages;
  };
  std::vector<std::string> halves(80, "early");
  halves.resize(160, "late");
  std::vector<std::string> steady(160, "always");
  for (size_t i = 0; i < 9; ++i) steady[17 * i] = halves[17 * i] = "rare";
  CHECK(contains(messages_of(steady, 1).at("few-samples"), "sample for"));

  const auto phased = messages_of(halves, 1);
  CHECK(contains(phased.at("phases"), "160 are worth"));
  CHECK(contains(phased.at("phases"), "--phases"));
  // No phases are looked for in a merge.
  const auto merged = messages_of(halves, 2);
  for (const std::string& message : {phased.at("few-samples"), merged.at("few-samples"), merged.at("correlated")}) {
    CAPTURE(message);
    CHECK((contains(message, "changes over the run") && contains(message, "--from and --to")));
    CHECK(!contains(message, "sample for"));
  }
}

TEST_CASE("folded counts add up, and names can't break the format") {
  CHECK(apportion({1, 1, 1}, 100) == std::vector<uint64_t>{34, 33, 33});
  CHECK(as("folded", profile_of({"[u8; 4]|line\nbreak|worker 3"}, 2, '|')) == "[u8: 4];line\\x0abreak;worker_3 2\n");
}

TEST_CASE("a flame graph cuts a name by letters, and not by bytes") {
  const auto letters_shown = [](std::string_view letter) {
    std::string name;
    for (int i = 0; i < 300; ++i) name += letter;
    const Bytes svg = as("svg", profile_of({name}));
    const size_t end = svg.find("…</text></g>");
    REQUIRE(end != Bytes::npos);
    const size_t start = svg.rfind('>', end) + 1;
    return display_width(ByteView(svg).substr(start, end - start));
  };
  CHECK(letters_shown("名") == letters_shown("n"));
}

TEST_CASE("a histogram of holds") {
  Histogram holds;
  for (Nanos length = 1; length <= 1000; ++length) holds.add(length * kMicrosecond);
  CHECK((holds.quantile(0.5) == 500 * kMicrosecond && holds.quantile(0.99) == 990 * kMicrosecond));
  CHECK((holds.bars()[1].from == 2 * kMicrosecond && holds.bars()[1].to == 5 * kMicrosecond &&
         holds.bars()[1].count == 3));
}

TEST_CASE("a recording gives back what went in") {
  Profile profile = profile_of({"main f", "main g h"}, 50);
  profile.facts.set(fact::kDuration, profile.duration);
  CHECK(as("json", reopened(as("recording", profile))) == as("json", profile));
}

TEST_CASE("the live view's joined samples give the shares and nearly the intervals of the whole recording") {
  std::vector<std::string> cycle(900, "main a");
  cycle.resize(1301, "main b");
  Profile profile = profile_of(cycle, 100);
  profile.facts.set(fact::kTicks, static_cast<int64_t>(profile.ticks));
  LiveProfile live;
  write_recording(profile, [&](ByteView piece) { live.feed(piece); });
  size_t kept = 0;
  live.profile().replay({[&](const Sample& /*sample*/) { ++kept; }});
  CHECK(kept < 50'000);
  const Estimate whole = Summary(profile, {}).rows.at(0).self;
  const Estimate joined = Summary(live.profile(), {}).rows.at(0).self;
  CHECK((joined.count == whole.count && joined.share == doctest::Approx(whole.share)));
  CHECK(joined.interval.half_width() / whole.interval.half_width() == doctest::Approx(1).epsilon(0.1));
}

TEST_CASE("a merge keeps what its runs could not sample, and its sums don't overflow") {
  Profile profile = profile_of({"main f"}, 200);
  profile.facts.set(fact::kUnwatched, 7);
  profile.facts.set(fact::kUnstoppable);
  profile.facts.set(fact::kLost, INT64_MAX);
  const Profile merged = merge_profiles({profile, profile});
  CHECK(merged.facts.number(fact::kLost) == INT64_MAX);
  const Bytes table = as("table", merged);
  CHECK((contains(table, "14 threads beyond") && contains(table, "[unstoppable-thread]")));
  profile.duration = kNever;
  CHECK_THROWS_AS(merge_profiles({profile, profile, profile}), Error);
}

TEST_CASE("what a stub says of itself and of its link is reported") {
  Profile profile = profile_of({"main f"}, 200);
  // Older recordings have sentences in place of codes.
  profile.facts.store("stub-notes", "no acks");
  profile.facts.store("risks", "Timers stop too.");
  profile.facts.include(fact::kStubNotes, {Remark::noisy_line, {"3"}});
  profile.facts.set(fact::kLinkBytes, 300'000);
  const Bytes table = as("table", profile);
  CHECK((contains(table, "1,500 bytes per sample") && contains(table, "no acks")));
  CHECK(contains(table, "3 packets had to be repeated"));
  CHECK(contains(table, "Timers stop too. [intrusive]"));
  CHECK(contains(as("json", profile), "\"bytes_per_sample\": 1500"));
}

TEST_CASE("a recording that is a compression bomb is refused, and the most repetitive real one is not") {
  const Bytes good = as("recording", profile_of({"main f"}, 1));
  Bytes stops;
  while (stops.size() < 15 << 20) stops += std::string_view("\x09\x02\x00\x00\x01", 5);
  Bytes packed(ZSTD_compressBound(stops.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), stops.data(), stops.size(), 1));
  Bytes bomb = good.substr(0, recording::kHeaderSize);
  for (int chunk = 0; chunk < 100; ++chunk) {
    put_number(bomb, packed.size(), 4);
    put_number(bomb, crc32_of(packed), 4);
    bomb += packed;
  }
  CHECK_THROWS_WITH_AS(reopened(bomb), doctest::Contains("2,000 times"), Error);

  // As many tasks as firmware may have, all idle, in wall mode.
  Catalog catalog = profile_of({"main f"}, 1).catalog;
  catalog.threads.resize(1024);
  Bytes idle;
  RecordingWriter writer(catalog, [&](ByteView bytes) { idle += bytes; });
  for (uint64_t tick = 0; tick < 200; ++tick) {
    const auto time = static_cast<Nanos>(tick) * kSlot + static_cast<Nanos>(tick * tick * 7919 % 9973) * kMicrosecond;
    for (Id thread = 0; thread < catalog.threads.size(); ++thread) writer.add(Sample{tick, time, kSlot, 0, thread, 1});
  }
  writer.finish();
  uint64_t content = 0;
  for (size_t at = recording::kHeaderSize; at < idle.size();) {
    const uint64_t size = load_number(&idle[at], 4);
    content += ZSTD_getFrameContentSize(&idle[at + recording::kChunkHeaderSize], size);
    at += recording::kChunkHeaderSize + size;
  }
  CHECK(content / idle.size() < 1000);
}

TEST_CASE("whatever is in a chunk with a good checksum, the result is a report or an error") {
  const Bytes good = as("recording", profile_of({"main f", "main g h"}, 5));
  const ByteView packed = ByteView(good).substr(recording::kHeaderSize + recording::kChunkHeaderSize);
  Bytes content(ZSTD_getFrameContentSize(packed.data(), packed.size()), '\0');
  ZSTD_decompress(content.data(), content.size(), packed.data(), packed.size());
  int refused = 0;
  for (size_t at = 0; at < content.size(); ++at) {
    for (const char byte : {'\0', '\x06', '\x7f', '\xff'}) {
      Bytes damaged = content;
      damaged[at] = byte;
      Bytes chunk(ZSTD_compressBound(damaged.size()), '\0');
      chunk.resize(ZSTD_compress(chunk.data(), chunk.size(), damaged.data(), damaged.size(), 1));
      Bytes file = good.substr(0, recording::kHeaderSize);
      put_number(file, chunk.size(), 4);
      put_number(file, crc32_of(chunk), 4);
      try {
        const Bytes table = as("table", reopened(file + chunk));
        CHECK(contains(table, "stacks"));
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  CHECK(refused > 100);
}

}  // namespace pmp
