#include "capture/firmware/rtos/kernel.h"

#include <algorithm>

#include "base/text.h"

namespace pmp {

bool Kernel::load_task(Address task) {
  // A C library's state for the task, which can be large, comes at the end.
  constexpr uint64_t kLargestHead = 256;
  return task % 4 == 0 && memory.bytes({task, task + std::min(layout().block.size(), kLargestHead)}) && is_task(task);
}

const Global& Kernel::variable(std::string_view name) const {
  const Global* found = globals.named(name);
  if (found == nullptr) fail<Undescribed>("{}", name);
  return *found;
}

DebugType Kernel::structure(std::string_view name) const {
  const auto found = globals.structure(name);
  if (!found) fail<Undescribed>("struct {}", name);
  return *found;
}

Field Kernel::optional_field(const std::optional<DebugType>& type, std::initializer_list<std::string_view> paths) {
  for (const std::string_view path : paths) {
    if (const auto member = type ? type->member(path) : std::nullopt) return {member->offset, member->type.size()};
  }
  return {};
}

Field Kernel::field(const DebugType& type, std::initializer_list<std::string_view> paths) {
  const Field found = optional_field(type, paths);
  if (!found.exists()) fail<Undescribed>("{}.{}", type.name(), *paths.begin());
  return found;
}

std::vector<Address> Kernel::elements_of(const Global& variable) {
  const auto element = variable.type.is_array() ? variable.type.inner() : std::nullopt;
  if (!element || element->size() == 0) return {variable.address};
  std::vector<Address> all(std::min<uint64_t>(variable.type.size() / element->size(), kMostTasks));
  for (size_t i = 0; i < all.size(); ++i) all[i] = variable.address + i * element->size();
  return all;
}

bool Kernel::follow_chain(Address first, Field next, std::vector<Address>& tasks) {
  for (Address task = first; task != 0;) {
    if (tasks.size() == kMostTasks || std::ranges::count(tasks, task) != 0 || !load_task(task)) return false;
    tasks.push_back(task);
    task = memory.get(task, next);
    if (task == first) break;
  }
  return true;
}

bool has_symbol(const FirmwareTarget& target, std::string_view name) {
  // Link-time optimisation adds an ending to the names of static variables.
  return std::ranges::any_of(target.firmware.elf().data_symbols(),
                             [&](const ElfSymbol& symbol) { return cut(symbol.name, '.').first == name; });
}

}  // namespace pmp
