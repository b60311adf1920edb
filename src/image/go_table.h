#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "image/elf_file.h"

namespace pmp {

/// The table of functions that Go's runtime needs for its own backtraces, so that even a stripped program has it. This
/// reads the format of Go 1.18 and later. It is empty for any other file, and valid while the file is open.
class GoTable {
 public:
  /// What the table says about one instruction.
  struct Entry {
    std::string_view function;
    std::string_view file;
    uint32_t line = 0;
    /// How far the stack pointer is below its value at the function's start.
    std::optional<int64_t> frame_size;
    bool is_outermost = false;
    bool switches_stacks = false;
    bool is_assembly = false;
    FileAddress start;  ///< Of the function.
    uint32_t start_line = 0;
  };

  GoTable() = default;
  explicit GoTable(const ElfFile& file);

  std::vector<ElfSymbol> functions() const;
  std::optional<Entry> at(FileAddress address) const;

 private:
  /// 0 beyond the table's end.
  uint64_t number_at(uint64_t offset, size_t size = 4) const;
  Address start_of(uint64_t function) const { return text_ + number_at(functions_ + 8 * function); }
  uint64_t record_of(uint64_t function) const { return functions_ + number_at(functions_ + 8 * function + 4); }
  std::string_view name_of(uint64_t function) const;
  /// `series` is a list of changes to a value, each with the number of instructions for which it holds.
  std::optional<int64_t> value_in(uint64_t series, uint64_t offset) const;

  ByteView table_;
  ByteOrder order_ = ByteOrder::little;
  bool has_start_lines_ = false;
  uint64_t count_ = 0;
  Address text_ = 0;
  // Where its parts begin.
  uint64_t names_ = 0;
  uint64_t units_ = 0;
  uint64_t files_ = 0;
  uint64_t series_ = 0;
  uint64_t functions_ = 0;
};

}  // namespace pmp
