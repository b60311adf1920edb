#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "arch/arch.h"

namespace pmp {

/// What target.xml says about the CPU and the `g` packet.
struct Description {
  RegisterLayout layout;
  uint32_t sp_number = 0;
  uint32_t pc_number = 0;
  std::map<uint32_t, Reg> roles;  ///< By the stub's numbers.

  /// Reads "target.xml" and what it includes through `read`. Throws if the CPU is not one that pmp knows.
  /// `expected` fills in what the stub leaves open.
  static Description load(const std::function<Bytes(const std::string&)>& read, const Arch* expected = nullptr);
  /// The order that gdb assumes of a stub with no description.
  static Description usual(const Arch& arch);

  void add(std::string_view name, uint32_t number, uint32_t size);
  std::optional<uint32_t> number_of(Reg role) const;
  /// The registers that came with a stop. Nothing unless the pc and the stack pointer are among them.
  std::optional<Registers> expedited(const std::vector<std::pair<uint32_t, Bytes>>& values) const;
};

/// From the stub's XML memory map. Nothing if that does not tell RAM from peripherals.
std::vector<Range> ram_in_memory_map(ByteView map);
/// Ids and names, from the stub's XML list of threads.
std::vector<std::pair<std::string, std::string>> threads_in_list(ByteView list);
/// By process, from gdbserver's XML table of all the threads of its machine.
std::map<int, std::vector<int>> threads_in_table(ByteView table);

}  // namespace pmp
