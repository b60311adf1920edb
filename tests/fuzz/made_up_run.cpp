#include "fuzz/made_up_run.h"

#include <fmt/format.h>

#include <random>

#include "profile/recording_reader.h"
#include "profile/recording_writer.h"

namespace pmp {

MadeUpRun::MadeUpRun(uint64_t seed, size_t count) {
  std::mt19937_64 random(seed);
  const auto below = [&](uint64_t limit) { return static_cast<Id>(random() % limit); };
  const Id functions = 1 + below(12);
  CatalogBuilder builder;
  for (Id i = 0; i < functions; ++i) {
    const Id module = builder.module({fmt::format("/lib/m{}.so", i % 2), "", i % 2 == 0});
    const Id file = builder.file(fmt::format("f{}.c", i % 3));
    std::vector<Catalog::Frame> frames{
        {builder.function({fmt::format("work_{}", i), "", module, file, i}), file, i + 1}};
    if (below(3) == 0) frames.insert(frames.begin(), {builder.function({"inlined", "", module, file, 90}), file, 91});
    builder.location({module, uint64_t{16} * i, false, false, frames});
  }
  RecordingWriter writer(builder.catalog(), [this](ByteView more) { recording += more; });
  Nanos time = 0;
  for (size_t tick = 0; tick < count; ++tick) {
    time += (1 + below(2000)) * kMicrosecond;
    Sample sample{tick, time, (1 + below(5000)) * kMicrosecond, below(90) * kMicrosecond,
                  builder.thread(7, static_cast<int>(7 + below(3)), "thread")};
    for (Id depth = 1 + below(6); depth > 0; --depth) sample.stack = builder.node(sample.stack, below(functions));
    sample.running = below(4) != 0;
    sample.end = below(10) == 0 ? StackEnd::no_rule : StackEnd::complete;
    writer.add(samples.emplace_back(sample));
    writer.add(Stop{time, sample.hold, sample.thread});
    if (below(50) == 0) writer.flush();
  }
  Facts facts;
  facts.set(fact::kMode, Mode::wall);
  facts.set(fact::kRateMillihertz, 1'000'000);
  facts.set(fact::kDuration, time + 1);
  facts.set(fact::kTicks, static_cast<int64_t>(count));
  writer.update(facts);
  writer.finish();
  catalog = builder.catalog();
}

Profile read_bytes_as_recording(Bytes bytes) {
  return read_recording(std::make_shared<recording::Storage>(recording::Storage{Fd(), 0, std::move(bytes)}), "made up");
}

}  // namespace pmp
