#pragma once

#include <optional>
#include <vector>

#include "image/module.h"
#include "unwind/rule.h"

struct Dwarf_CFI_s;

namespace pmp {

/// Rules from .eh_frame and .debug_frame, with libdw as the decoder.
class CfiTables {
 public:
  CfiTables(Module& module, const Arch& arch);
  CfiTables(const CfiTables&) = delete;
  CfiTables& operator=(const CfiTables&) = delete;
  ~CfiTables();

  std::optional<Rule> rule_at(FileAddress address);
  /// The start of the .eh_frame entry that covers `address`. Stripping keeps these, so they delimit functions.
  std::optional<uint64_t> function_start(FileAddress address);
  /// The start of every .eh_frame entry, ascending.
  const std::vector<uint64_t>& function_starts();

 private:
  void void_dropped_entries(const ElfFile& debug);

  Module& module_;
  const Arch& arch_;
  Dwarf_CFI_s* eh_frame_ = nullptr;
  bool tidied_ = false;
  std::optional<std::vector<uint64_t>> starts_;
};

}  // namespace pmp
