#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/facts.h"

namespace pmp {

/// The stack of an RTOS task, at the end of a run.
struct TaskStack {
  int tid = 0;
  std::string name;
  std::optional<uint64_t> size;
  /// The bytes that have never been written. Nothing if the kernel does not fill new stacks with a pattern.
  std::optional<uint64_t> free;

  /// The high-water mark.
  std::optional<uint64_t> used() const {
    return size && free && *free <= *size ? std::optional(*size - *free) : std::nullopt;
  }
};

void note_task_stacks(Facts& facts, const std::vector<TaskStack>& stacks);
std::vector<TaskStack> task_stacks_in(const Facts& facts);

}  // namespace pmp
