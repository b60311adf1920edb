#include <doctest/doctest.h>

#include <filesystem>
#include <random>

#include "base/file.h"
#include "fuzz/made_up_run.h"
#include "fuzz/parsers.h"
#include "profile/import/import.h"
#include "profile/merge.h"
#include "report/formats/profile_formats.h"
#include "rsp/wire/packet.h"

namespace pmp {
namespace {

constexpr uint64_t kMadeUpRuns = 25;

auto fields_of(const Sample& sample) {
  return std::tuple(sample.tick, sample.time, sample.weight, sample.hold, sample.thread, sample.stack, sample.end,
                    sample.running);
}

std::vector<Sample> replayed(const Profile& profile) {
  std::vector<Sample> samples;
  profile.replay({[&](const Sample& sample) { samples.push_back(sample); }, [](const Stop& /*stop*/) {}});
  return samples;
}

bool starts_alike(const std::vector<Sample>& part, const std::vector<Sample>& whole) {
  return part.size() <= whole.size() &&
         std::equal(part.begin(), part.end(), whole.begin(),
                    [](const Sample& a, const Sample& b) { return fields_of(a) == fields_of(b); });
}

TEST_CASE("a recording gives back its samples, and any start of it gives the first of them") {
  for (uint64_t seed = 0; seed < kMadeUpRuns; ++seed) {
    CAPTURE(seed);
    const MadeUpRun run(seed, 400);
    const std::vector<Sample> all = replayed(read_bytes_as_recording(run.recording));
    CHECK((all.size() == run.samples.size() && starts_alike(all, run.samples)));
    const Profile cut = read_bytes_as_recording(run.recording.substr(0, run.recording.size() - 1 - seed * 7));
    CHECK((cut.cut_short && starts_alike(replayed(cut), run.samples)));
  }
}

TEST_CASE("in every view the self shares add up, and each interval has its share in it") {
  for (uint64_t seed = 0; seed < kMadeUpRuns; ++seed) {
    CAPTURE(seed);
    const Profile profile = read_bytes_as_recording(MadeUpRun(seed, 1 + seed * 9).recording);
    ViewOptions view{static_cast<ViewOptions::By>(seed % 4), seed % 3 == 0};
    if (seed % 5 == 1) view.exclude = {"work_0"};
    if (seed % 5 == 2) view.include = {"f1.c"};
    const Summary summary(profile, view);
    double share = 0;
    uint64_t count = 0;
    for (const Row& row : summary.rows) {
      share += row.self.share;
      count += row.self.count;
      CHECK((row.self.count <= row.total.count && row.total.count <= summary.samples));
      CHECK((row.total.interval.low <= row.total.share + 1e-9 && row.total.share <= row.total.interval.high + 1e-9));
    }
    CHECK(share == doctest::Approx(1));
    CHECK(count == 1 + seed * 9);
  }
}

TEST_CASE("what pmp exports and imports has as many samples, and so has a merge") {
  for (uint64_t seed = 0; seed < kMadeUpRuns; ++seed) {
    CAPTURE(seed);
    const Profile profile = read_bytes_as_recording(MadeUpRun(seed, 100 + seed).recording);
    Report report(profile, {});
    for (const char* format : {"folded", "pprof"}) {
      const Profile back = import_profile(writer_for(profile_writers(), format_named(format)).write(report, {}), format,
                                          Counts::samples);
      CHECK(Summary(back, {}).samples == 100 + seed);
    }
    const Profile merged = merge_profiles({profile, read_bytes_as_recording(MadeUpRun(seed + 1, 50).recording)});
    CHECK(Summary(merged, {}).samples == 150 + seed);
  }
}

TEST_CASE("packets come out whole, however the stream is cut") {
  for (uint64_t seed = 0; seed < kMadeUpRuns; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<Bytes> sent;
    Bytes stream;
    while (sent.size() < 20)
      stream += frame_packet(sent.emplace_back(to_hex(std::to_string(random()).substr(random() % 10))));
    PacketReader reader;
    std::vector<Bytes> received;
    for (size_t at = 0, piece = 0; at < stream.size(); at += piece) {
      piece = 1 + random() % 40;
      reader.feed(ByteView(stream).substr(at, piece));
      while (const auto packet = reader.next()) received.push_back(packet->damaged ? "damaged" : packet->payload);
    }
    CHECK(received == sent);
  }
}

TEST_CASE("each parser takes its first seed, and takes or refuses damaged ones and what scripts/fuzz has found") {
  for (const Parser& parser : all_parsers()) {
    INFO(std::string(parser.name));
    const std::vector<Bytes> seeds = parser.seeds();
    CHECK(parser.accepts(seeds.at(0)));
    for (uint64_t round = 0; round < 300; ++round) {
      std::mt19937_64 random(round);
      Bytes input = seeds[round % seeds.size()];
      for (uint64_t changes = 1 + round % 3; changes > 0; --changes)
        input[random() % input.size()] = static_cast<char>(random());
      if (round % 7 == 0) input.resize(random() % input.size());
      CHECK_NOTHROW(parser.accepts(input));
    }
  }
  std::error_code none_yet;
  for (const auto& entry : std::filesystem::directory_iterator(PMP_FINDINGS, none_yet)) {
    const std::string name = entry.path().filename();
    INFO(name);
    CHECK_NOTHROW(parser_named(cut(name, '-').first).accepts(read_file(entry.path()).value()));
  }
}

}  // namespace
}  // namespace pmp
