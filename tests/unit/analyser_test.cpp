#include <doctest/doctest.h>
#include <fmt/format.h>

#include "profile/recording_reader.h"
#include "sampler/analyser.h"
#include "small_program.h"

namespace pmp {
namespace {

/// Feeds an Analyser made-up snapshots of the small program, and reads its recording.
class Analysis {
 public:
  /// A thread at the first instruction of a function that main has called.
  Snapshot at(Address function, int pid = 10, int tid = 11, const std::string& name = "worker") const {
    Snapshot snapshot;
    snapshot.pid = pid;
    snapshot.tid = tid;
    snapshot.thread_name = name;
    snapshot.weight = kMillisecond;
    snapshot.arch = &arch_x86_64();
    snapshot.map = map_;
    snapshot.registers.pc = function;
    snapshot.registers.set(snapshot.arch->sp, small_program::kStack);
    snapshot.memory = {{small_program::kStack, small_program::bytes_of(small_program::kAfterCall)}};
    return snapshot;
  }

  static Snapshot unchanged(int pid = 10, int tid = 11, const std::string& name = "worker") {
    Snapshot snapshot;
    snapshot.pid = pid;
    snapshot.tid = tid;
    snapshot.thread_name = name;
    snapshot.running = false;
    snapshot.reused = true;
    return snapshot;
  }

  void hold(int pid, int tid, const std::string& name) {
    Hold held;
    held.pid = pid;
    held.tid = tid;
    held.thread_name = name;
    held.length = kMicrosecond;
    queue.put(held);
  }

  void analyse() {
    analyser_.drain();
    analyser_.flush();
  }

  std::string thread(Id id) const {
    const Catalog::Thread& thread = profile.catalog.threads.at(id);
    return fmt::format("{}/{} {}", thread.pid, thread.tid, thread.name);
  }

  std::string stack(size_t sample) const {
    std::vector<std::string> names;
    for (const Id location : profile.catalog.locations_of(samples.at(sample).stack))
      names.push_back(profile.catalog.functions[profile.catalog.locations[location].frames[0].function].name);
    return join(names, ";");
  }

  CaptureQueue queue;
  Profile profile;
  std::vector<Sample> samples;
  std::vector<Stop> stops;

 private:
  std::shared_ptr<const MemoryMap> map_ = small_program::map();
  Analyser analyser_{queue,
                     {},
                     [](const CodeFile&, const std::string&) { return Fd(); },
                     follow_recording(profile, {[this](const Sample& sample) { samples.push_back(sample); },
                                                [this](const Stop& stop) { stops.push_back(stop); }})};
};

/// Samples processes through a SpaceCache, and counts how often their sites had to be found anew.
class Processes {
 public:
  void sample(int pid, uint64_t tick) {
    Snapshot snapshot = analysis_.at(small_program::kWork, pid, pid);
    snapshot.tick.index = tick;
    std::optional<uint32_t>& mark = cache.space_for(snapshot).site(small_program::kWork, false).label[0];
    if (!std::exchange(mark, 1)) ++misses[pid];
  }

  std::map<int, int> misses;
  ModuleCache modules{ModuleFinder({}, {})};
  SpaceCache cache{modules};

 private:
  Analysis analysis_;
};

}  // namespace

TEST_CASE_FIXTURE(Analysis, "a snapshot becomes a sample with its stack, thread and times") {
  Snapshot snapshot = at(small_program::kWork);
  snapshot.tick = {7, 70 * kMillisecond, 10 * kMillisecond};
  snapshot.weight = 4 * kMillisecond;
  snapshot.hold = 20 * kMicrosecond;
  queue.put(snapshot);
  analyse();
  REQUIRE(samples.size() == 1);
  CHECK(stack(0) == "main;work");
  CHECK(thread(samples[0].thread) == "10/11 worker");
  CHECK(samples[0].tick == 7);
  CHECK(samples[0].time == 70 * kMillisecond);
  CHECK(samples[0].weight == 4 * kMillisecond);
  CHECK(samples[0].hold == 20 * kMicrosecond);
}

TEST_CASE_FIXTURE(Analysis, "a stack that begins like the one before ends in its own function") {
  for (const Address function : {small_program::kWork, small_program::kOther, small_program::kWork})
    queue.put(at(function));
  analyse();
  CHECK(stack(1) == "main;other");
  CHECK(samples.at(2).stack == samples.at(0).stack);
}

TEST_CASE_FIXTURE(Analysis, "a stack whose copy is too short is marked, and keeps its innermost frame") {
  Snapshot snapshot = at(small_program::kWork);
  snapshot.memory.clear();
  queue.put(snapshot);
  analyse();
  CHECK(stack(0) == "work");
  CHECK(samples[0].end == StackEnd::short_copy);
}

TEST_CASE_FIXTURE(Analysis, "a thread that has not run gets its own last stack") {
  queue.put(at(small_program::kWork));
  queue.put(at(small_program::kOther, 10, 12));
  queue.put(unchanged());
  analyse();
  CHECK(stack(2) == "main;work");
  CHECK(samples[2].reused);
  CHECK_FALSE(samples[2].running);
  CHECK(samples[2].end == samples[0].end);
}

TEST_CASE_FIXTURE(Analysis, "a sleeper that another thread renames keeps its stack") {
  queue.put(at(small_program::kWork));
  queue.put(unchanged(10, 11, "renamed"));
  analyse();
  CHECK(stack(1) == "main;work");
  CHECK(thread(samples[1].thread) == "10/11 renamed");
}

TEST_CASE_FIXTURE(Analysis, "a thread does not get the stack of another process's thread that had its id") {
  queue.put(at(small_program::kWork));
  queue.put(unchanged(20));
  analyse();
  CHECK(samples.size() == 1);
  CHECK(profile.facts.count(fact::kLost) == 1);
}

TEST_CASE_FIXTURE(Analysis, "a thread that reuses an id has its own name and process") {
  queue.put(at(small_program::kWork, 10, 11, "first"));
  queue.put(at(small_program::kWork, 10, 11, "second"));
  queue.put(at(small_program::kWork, 20, 11, "second"));
  queue.put(at(small_program::kWork, 20, 11, ""));
  analyse();
  REQUIRE(samples.size() == 4);
  CHECK(thread(samples[0].thread) == "10/11 first");
  CHECK(thread(samples[1].thread) == "10/11 second");
  CHECK(thread(samples[2].thread) == "20/11 second");
  CHECK(thread(samples[3].thread) == "20/11 ");
}

TEST_CASE_FIXTURE(Analysis, "a hold of an earlier thread does not bring its name back") {
  queue.put(at(small_program::kWork, 10, 11, "first"));
  hold(10, 11, "first");
  queue.put(at(small_program::kWork, 10, 11, "second"));
  hold(10, 11, "");
  hold(20, 11, "");
  hold(10, Hold::kAllThreads, "");
  analyse();
  REQUIRE(stops.size() == 4);
  CHECK(thread(stops[0].thread) == "10/11 first");
  CHECK(thread(stops[1].thread) == "10/11 second");
  CHECK(thread(stops[2].thread) == "20/11 ");
  CHECK(stops[3].thread == Stop::kAllThreads);
}

TEST_CASE_FIXTURE(Processes, "a parent keeps its address space, and its ended children lose theirs") {
  constexpr int kParent = 1;
  for (uint64_t tick = 0; tick < 4 * SpaceCache::kIdleTicks; ++tick) {
    sample(kParent, tick);
    sample(kParent + 1 + static_cast<int>(tick), tick);
  }
  CHECK(misses[kParent] == 1);
  CHECK(cache.size() <= SpaceCache::kIdleTicks + 2);
}

TEST_CASE_FIXTURE(Processes, "any number of processes that are sampled in turn keep their address spaces") {
  constexpr int kCount = 2 * SpaceCache::kAlwaysKept;
  for (uint64_t tick = 0; tick < 3; ++tick) {
    for (int pid = 1; pid <= kCount; ++pid) sample(pid, tick);
  }
  CHECK(std::count_if(misses.begin(), misses.end(), [](const auto& each) { return each.second == 1; }) == kCount);
}

}  // namespace pmp
