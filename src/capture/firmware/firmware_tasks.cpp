#include "capture/firmware/firmware_tasks.h"

#include "base/text.h"

namespace pmp {
namespace {

/// A stub spells one id in several ways, with and without zeros and a process.
uint64_t task_key(std::string_view id) {
  const auto [first, second] = cut(id, '.');
  return parse_integer(second.empty() ? first : second, 16).value_or(0);
}

/// Without the state that follows it: "Name: idle, State: Running" (OpenOCD), "CPU#0 [running]" (QEMU).
std::string bare_task_name(std::string_view text) {
  constexpr size_t kLongestName = 64;
  if (text.starts_with("Name: ")) text.remove_prefix(6);
  for (const std::string_view mark : {",", ";", " [", " : "}) text = text.substr(0, text.find(mark));
  return std::string(trim(text.substr(0, kLongestName)));
}

}  // namespace

std::string FirmwareTasks::ask_name(const std::string& id) {
  if (id.empty()) return "";
  if (stub_.offers("qXfer:threads:read+")) {
    for (const auto& [each, name] : threads_in_list(stub_.read_object("threads", ""))) {
      if (task_key(each) == task_key(id)) return bare_task_name(name);
    }
  }
  return bare_task_name(from_hex(stub_.link().call("qThreadExtraInfo," + id).data).value_or(""));
}

const FirmwareTasks::Task& FirmwareTasks::with_id(const std::string& id) {
  if (const auto known = tasks_.find(task_key(id)); known != tasks_.end()) return known->second;
  if (tasks_.size() == 16 * kMost) {
    fail("the stub has reported over {} threads; check its set-up for the RTOS", with_commas(16 * kMost));
  }
  Task task{id, static_cast<int>(tasks_.size()) + 1, ask_name(id)};
  if (task.name.empty()) task.name = task_key(id) <= 1 ? "core" : fmt::format("task {:x}", task_key(id));
  return tasks_[task_key(id)] = std::move(task);
}

std::vector<const FirmwareTasks::Task*> FirmwareTasks::all() {
  std::vector<const Task*> tasks;
  for (const std::string& id : stub_.list_threads(kMost)) tasks.push_back(&with_id(id));
  return tasks;
}

}  // namespace pmp
