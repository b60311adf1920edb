#include "capture/firmware/stack_marks.h"

#include <algorithm>
#include <thread>

namespace pmp {
namespace {

/// If the halt comes while a task is between two lists, it lets the kernel run, longer each time, and looks again.
std::vector<Task> living_tasks(AllStopSession& session, TaskSource& source) {
  constexpr Nanos kLongestPause = 128 * kMillisecond;
  std::vector<Task> tasks;
  for (Nanos pause = kMillisecond; session.halt(); pause *= 2) {
    tasks.clear();
    source.begin_halt(true);
    for (const Task* task : source.all()) tasks.push_back(*task);
    const bool has_all = tasks.size() >= source.count().value_or(0);
    session.resume(StopCause::detach);
    source.end_halt();
    if (has_all || pause > kLongestPause) break;
    std::this_thread::sleep_for(std::chrono::nanoseconds(pause));
  }
  return tasks;
}

/// In whole words of four bytes, as the kernels count.
uint64_t filled_bytes(AllStopSession& session, Range stack, char fill) {
  constexpr uint64_t kBytesInHalt = 512;
  constexpr uint64_t kLargestStack = 256 << 10;
  uint64_t filled = 0;
  for (uint64_t asked = 0; filled == asked && asked < std::min(stack.size(), kLargestStack) && session.halt();) {
    const Range piece{stack.start + asked, std::min(stack.start + asked + kBytesInHalt, stack.end)};
    const auto bytes = std::make_shared<Bytes>();
    session.stub().read_memory(piece, [bytes](MemoryCopy copy) { *bytes = std::move(copy.bytes); });
    session.resume(StopCause::detach);
    asked += piece.size();
    filled += std::min(bytes->find_first_not_of(fill), bytes->size());
  }
  return filled & ~uint64_t{3};
}

}  // namespace

std::vector<TaskStack> measure_task_stacks(AllStopSession& session, TaskSource& source, const MemoryMap& map,
                                           const std::function<int(const Task&)>& tid_of) {
  const std::optional<char> fill = source.stack_fill();
  if (!fill) return {};
  std::vector<std::pair<Task, uint64_t>> measured;
  for (const Task& task : living_tasks(session, source)) {
    const Mapping* ram = map.find(task.stack.start);
    if (ram == nullptr || ram->executable) continue;
    measured.emplace_back(
        task, filled_bytes(session, {task.stack.start, task.stack.end == 0 ? ram->range.end : task.stack.end}, *fill));
  }
  const bool kernel_fills = std::ranges::any_of(measured, [](const auto& each) { return each.second > 0; });
  // The stack of a task that was deleted meanwhile may have been put to another use.
  std::vector<TaskStack> stacks;
  for (const Task& task : living_tasks(session, source)) {
    const auto found = std::ranges::find_if(measured, [&](const auto& each) {
      return each.first.id == task.id && each.first.name == task.name && each.first.stack == task.stack;
    });
    if (found == measured.end()) continue;
    TaskStack& stack = stacks.emplace_back(TaskStack{tid_of(task), task.name});
    if (task.stack.end != 0) stack.size = task.stack.size();
    if (kernel_fills) stack.free = found->second;
  }
  return stacks;
}

}  // namespace pmp
