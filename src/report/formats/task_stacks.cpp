#include "report/formats/task_stacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"
#include "run/task_stack.h"

namespace pmp {

std::string task_stack_table(const Facts& facts, const Style& style) {
  std::vector<TaskStack> stacks = task_stacks_in(facts);
  if (stacks.empty()) return "";
  std::ranges::stable_sort(stacks, {}, [](const TaskStack& stack) { return stack.free.value_or(UINT64_MAX); });
  const auto bytes = [](std::optional<uint64_t> count) { return count ? with_commas(*count) : "?"; };
  std::string text = style.bold("task stacks") + " · in bytes, the most that each has ever used\n" +
                     style.dim(fmt::format("{:>8}  {:>8}  {:>8}  task", "size", "used", "free")) + "\n";
  for (const TaskStack& each : stacks)
    text += fmt::format("{:>8}  {:>8}  {:>8}  {}\n", bytes(each.size), bytes(each.used()), bytes(each.free), each.name);
  return text + "\n";
}

Json task_stack_json(const Facts& facts, const Catalog::Thread& thread) {
  const auto bytes = [](std::optional<uint64_t> count) { return count ? Json(*count) : Json(); };
  for (const TaskStack& each : task_stacks_in(facts)) {
    if (each.tid == thread.tid)
      return {{"stack_bytes", bytes(each.size)},
              {"stack_used_bytes", bytes(each.used())},
              {"stack_free_bytes", bytes(each.free)}};
  }
  return Json::object();
}

}  // namespace pmp
