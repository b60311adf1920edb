#include "capture/agent/protocol/reports.h"

namespace pmp::agent {
namespace {

// These are not sizeof, as both sides have to arrive at the same cost.
constexpr size_t kThreadCost = 1280;
constexpr size_t kMappingCost = 128;

size_t cost_of(const std::shared_ptr<const MemoryMap>& map) {
  if (!map) return 0;
  size_t cost = kMappingCost;
  for (const Mapping& mapping : map->mappings) cost += kMappingCost + mapping.path.size();
  return cost;
}

}  // namespace

void History::learn(Thread& thread, size_t index, const MemoryCopy& copy) {
  cost -= thread.stacks[index].size();
  thread.stacks[index].learn(copy);
  cost += thread.stacks[index].size();
}

void History::set_map(int pid, const Arch* arch, std::shared_ptr<const MemoryMap> map) {
  Process& process = processes[pid];
  cost += cost_of(map) - cost_of(process.map);
  process = {arch, std::move(map)};
}

History::Thread& History::thread(int tid) {
  const auto [entry, fresh] = threads.try_emplace(tid);
  cost += fresh ? kThreadCost : 0;
  return entry->second;
}

}  // namespace pmp::agent
