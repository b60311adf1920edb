// Unwinds the same remote snapshots twice: with the target's own files alone, and with debug packages.
// Usage: compare_unwinding ADDRESS PID SAMPLES DEBUG_DIRECTORY. With PMP_SHOW_WRONG set, it lists the failures.

#include <cstdio>
#include <future>
#include <map>

#include "base/error.h"
#include "capture/remote/remote_target.h"
#include "capture/sampling_loop.h"
#include "unwind/walk.h"

namespace pmp {
namespace {

using Frames = std::vector<std::pair<std::string, CodePointer>>;

struct Result {
  Frames frames;
  bool whole = false;
  bool scanned = false;
};

std::vector<Result> unwind_all(const std::vector<Snapshot>& snapshots, const SearchPaths& paths, Target& target) {
  ModuleCache modules(ModuleFinder(
      paths, [&](const CodeFile& file, const std::string& id) { return target.fetch(file, id); }, [](auto&&...) {}));
  std::optional<AddressSpace> space;
  std::vector<Result> results;
  Walk walk;
  for (const Snapshot& snapshot : snapshots) {
    if (!space || !space->adopt(snapshot.map)) space.emplace(*snapshot.arch, modules, snapshot.map);
    unwind(*space, snapshot.registers, snapshot.memory, walk);
    Result& result = results.emplace_back(Result{{}, walk.end == StackEnd::complete});
    for (const auto& [site, scanned] : walk.frames) {
      result.frames.emplace_back(site->module == nullptr ? "?" : base_name(site->module->module().path()),
                                 site->code.pointer);
      result.scanned |= scanned;
    }
  }
  return results;
}

void show(std::string_view title, const Frames& frames) {
  if (std::getenv("PMP_SHOW_WRONG") == nullptr) return;
  std::string line(title);
  for (const auto& [module, pointer] : frames) line += fmt::format(" {}+{:x}", module, pointer);
  fmt::print(stderr, "{}\n", line);
}

void run(const std::string& address, int pid, uint64_t samples, const std::string& debug_directory) {
  CaptureQueue queue(samples);
  const auto target = open_remote_target(
      {.address = address, .choice = {pid}, .method = RemoteOptions::Method::thread, .timeout = 60 * kSecond}, {},
      queue);
  Control control;
  sample_until_done(*target, queue, {99, 0.6}, control);
  const std::vector<Snapshot> snapshots = queue.take().snapshots;
  auto both = std::async(std::launch::async, [&] {
    return std::pair(unwind_all(snapshots, {}, *target), unwind_all(snapshots, {"", "", {debug_directory}}, *target));
  });
  while (both.wait_for(std::chrono::seconds(0)) != std::future_status::ready) target->wait_until(kNever);
  const auto [plain, reference] = both.get();
  target->release();

  std::map<std::string, int> counts;
  for (size_t i = 0; i < plain.size(); ++i) {
    const bool comparable = plain[i].whole && reference[i].whole;
    const bool different = comparable && plain[i].frames != reference[i].frames;
    ++counts["samples"];
    counts["whole"] += plain[i].whole ? 1 : 0;
    counts["scanned"] += plain[i].scanned ? 1 : 0;
    counts["comparable"] += comparable ? 1 : 0;
    counts["different"] += different ? 1 : 0;
    if (!plain[i].whole || different || plain[i].scanned) show(plain[i].whole ? "whole" : "truncated", plain[i].frames);
    if (different) show("  with debug packages", reference[i].frames);
  }
  for (const auto& [key, value] : counts) fmt::print("{}={} ", key, value);
  fmt::print("\n");
}

}  // namespace
}  // namespace pmp

int main(int argc, char** argv) {
  try {
    if (argc != 5) return 2;
    pmp::run(argv[1], std::stoi(argv[2]), std::stoull(argv[3]), argv[4]);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
