// Takes snapshots of a process, and times their unwinding with a warm cache. Usage: unwind_speed PID

#include <cstdio>

#include "base/error.h"
#include "capture/local/local_target.h"
#include "capture/sampling_loop.h"
#include "unwind/walk.h"

namespace pmp {
namespace {

void run(int pid) {
  CaptureQueue queue(200);
  Control control;
  sample_until_done(*open_local_target({{pid}}, {}, queue), queue, {1000}, control);
  const std::vector<Snapshot> snapshots = queue.take().snapshots;
  ModuleCache modules(ModuleFinder({}, nullptr, [](auto&&...) {}));
  AddressSpace space(*snapshots.at(0).arch, modules, snapshots[0].map);
  Walk walk;
  size_t frames = 0;
  size_t whole = 0;
  for (const Snapshot& snapshot : snapshots) {
    unwind(space, snapshot.registers, snapshot.memory, walk);
    frames += walk.frames.size();
    whole += walk.end == StackEnd::complete ? 1 : 0;
  }
  constexpr size_t kRounds = 2000;
  const Nanos start = now();
  for (size_t round = 0; round < kRounds; ++round) {
    for (const Snapshot& snapshot : snapshots) unwind(space, snapshot.registers, snapshot.memory, walk);
  }
  fmt::print("unwinding with a warm cache: {:.1f} ns a frame, {} of {} stacks whole\n",
             ratio(now() - start, frames * kRounds), whole, snapshots.size());
}

}  // namespace
}  // namespace pmp

int main(int argc, char** argv) {
  try {
    if (argc != 2) return 2;
    pmp::run(std::stoi(argv[1]));
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
