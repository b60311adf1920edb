#include "capture/firmware/rtos/object_names.h"

#include <algorithm>

namespace pmp {
namespace {

Range bytes_of(const Global& variable) { return {variable.address, variable.address + variable.type.size()}; }

/// FreeRTOS's objects are mostly on its heap. The other kernels' are variables.
bool is_handle(const DebugType& type) {
  const auto target = type.is_pointer() ? type.inner() : std::nullopt;
  return target && (target->name() == "QueueDefinition" || target->name() == "EventGroupDef_t");
}

}  // namespace

ObjectNames::ObjectNames(const Globals& globals, KernelMemory& memory) : globals_(globals), memory_(memory) {
  // Looking for an object reads them all, in one halt.
  constexpr size_t kMostHandles = 64;
  for (const auto& [address, variable] : globals.all()) {
    if (handles_.size() < kMostHandles && is_handle(variable.type)) handles_.push_back(&variable);
  }
}

bool ObjectNames::points_to(const Global& handle, Address object) { return memory_.number(bytes_of(handle)) == object; }

const Global* ObjectNames::find_handle(Address object) {
  constexpr size_t kMostObjects = 4096;
  if (found_.size() > kMostObjects) found_.clear();
  const auto [entry, fresh] = found_.try_emplace(object);
  if (!fresh && (entry->second == nullptr || points_to(*entry->second, object))) return entry->second;
  for (const Global* handle : handles_) memory_.request(bytes_of(*handle));
  const auto found = std::ranges::find_if(handles_, [&](const Global* handle) { return points_to(*handle, object); });
  return entry->second = found == handles_.end() ? nullptr : *found;
}

std::string ObjectNames::of(Address object) {
  if (const Global* handle = find_handle(object)) return handle->name;
  const Global* variable = globals_.covering(object);
  if (variable == nullptr) return {};
  // The outermost structure that begins there. A heap is an array of bytes, and has none.
  for (const Global& part : variable->parts_at(object)) {
    if (part.address == object && part.type.member_at(0)) return part.name;
  }
  return {};
}

}  // namespace pmp
