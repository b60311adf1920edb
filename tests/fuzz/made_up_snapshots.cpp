#include "fuzz/made_up_snapshots.h"

#include <algorithm>
#include <random>

namespace pmp {

std::vector<Snapshot> made_up_snapshots(uint64_t seed, size_t count) {
  constexpr Address kStackTop = 0x7ff000;
  constexpr size_t kDeepest = 2048;
  std::mt19937_64 random(seed);
  const Arch& arch = *all_archs()[seed % all_archs().size()];
  auto map = std::make_shared<MemoryMap>(
      MemoryMap::parse("1000-2000 r-xp 0 08:01 7 /app/x\n7fe000-7ff000 rw-p 0 0:0 0 [stack]\n"));
  map->pid = 7;
  map->mappings[0].file = std::make_shared<CodeFile>(CodeFile{.path = "/app/x", .head = "\177ELF", .executable = true});
  Bytes stack(kDeepest, '\0');
  std::generate(stack.begin(), stack.end(), [&] { return static_cast<char>(random()); });

  std::vector<Snapshot> snapshots;
  for (uint64_t i = 0; i < count; ++i) {
    if (i % 16 == 15) {
      map = std::make_shared<MemoryMap>(*map);
      map->mappings.push_back({.range = {kStackTop + i * 4096, kStackTop + (i + 1) * 4096}});
    }
    const bool second = random() % 2 == 0;
    const size_t depth = kDeepest - random() % 8 * 16;
    for (int changes = 0; changes < 4; ++changes) stack[kDeepest - depth + random() % 64] = static_cast<char>(random());
    Snapshot& snapshot = snapshots.emplace_back();
    snapshot.pid = map->pid;
    snapshot.tid = second ? 8 : 7;
    snapshot.thread_name = second ? "worker" : "main";
    snapshot.tick = {i, static_cast<Nanos>(i * kMillisecond + random() % kMillisecond), kMillisecond};
    snapshot.weight = static_cast<Nanos>(1 + random() % kMillisecond);
    snapshot.running = random() % 4 != 0;
    snapshot.reused = !snapshot.running && i > 8;
    if (snapshot.reused) continue;
    snapshot.hold = static_cast<Nanos>(random() % kMillisecond);
    snapshot.arch = &arch;
    snapshot.map = map;
    snapshot.registers.pc = 0x1000 + random() % 0x1000;
    snapshot.registers.set(1, random());
    snapshot.registers.set(arch.sp, kStackTop - depth);
    snapshot.memory.push_back({kStackTop - depth, stack.substr(kDeepest - depth)});
  }
  return snapshots;
}

}  // namespace pmp
