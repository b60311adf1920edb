#pragma once

#include <functional>
#include <string>
#include <vector>

#include "arch/arch.h"

namespace pmp {

/// What target.xml says about the CPU and the `g` packet.
struct Description {
  RegisterLayout layout;
  uint32_t sp_number = 0;
  uint32_t pc_number = 0;

  /// Reads "target.xml" and what it includes through `read`. Throws if the CPU is not one that pmp knows.
  static Description load(const std::function<Bytes(const std::string&)>& read);
};

/// The ids of the processes called `name` in the stub's XML list of processes.
std::vector<int> processes_named(ByteView list, std::string_view name);

}  // namespace pmp
