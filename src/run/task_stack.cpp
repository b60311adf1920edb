#include "run/task_stack.h"

#include <fmt/format.h>

namespace pmp {

void note_task_stacks(Facts& facts, const std::vector<TaskStack>& stacks) {
  const auto spelled = [](std::optional<uint64_t> bytes) { return bytes ? std::to_string(*bytes) : "?"; };
  std::vector<std::string> lines;
  lines.reserve(stacks.size());
  for (const TaskStack& each : stacks)
    lines.push_back(fmt::format("{} {} {} {}", each.tid, spelled(each.size), spelled(each.free), printable(each.name)));
  facts.set(fact::kTaskStacks, join(lines, "\n"));
}

std::vector<TaskStack> task_stacks_in(const Facts& facts) {
  std::vector<TaskStack> stacks;
  const std::string text = facts.text(fact::kTaskStacks);
  for (const std::string_view line : split(text, '\n')) {
    const auto [tid, after_tid] = cut(line, ' ');
    const auto [size, after_size] = cut(after_tid, ' ');
    const auto [free, name] = cut(after_size, ' ');
    if (const auto number = parse_integer<int>(tid))
      stacks.push_back({*number, printable(name), parse_integer(size), parse_integer(free)});
  }
  return stacks;
}

}  // namespace pmp
