#pragma once

#include <memory>
#include <optional>
#include <string>

#include "image/elf_file.h"
#include "image/go_table.h"
#include "image/symbol_table.h"
#include "memory/memory_map.h"

namespace pmp {

/// An executable or a library, with the files that describe it. Any of them may be missing.
class Module {
 public:
  struct Files {
    std::unique_ptr<ElfFile> supplement;  ///< What dwz moved out of `debug`, which refers to it until it is closed.
    std::unique_ptr<ElfFile> binary;
    std::unique_ptr<ElfFile> debug;
    std::unique_ptr<ElfFile> mini_debug;
    uint64_t start_in_archive = 0;  ///< Where the binary begins in the file that is mapped.
  };

  Module(const CodeFile& file, ElfHead head, Files files);

  /// On the target.
  const std::string& path() const { return path_; }
  bool is_executable() const { return executable_; }
  bool is_firmware() const { return firmware_; }
  const ElfHead& head() const { return head_; }
  ElfFile* binary() const { return files_.binary.get(); }
  /// The file that has the DWARF, if one does.
  ElfFile* debug() const;
  Dwarf* dwarf();
  const SymbolTable& symbols();
  const GoTable& go_table() const { return go_table_; }
  bool damaged() const;

  /// What to subtract from an address in `mapping` to get the address in the file.
  uint64_t bias(const Mapping& mapping) const;

 private:
  void move_dropped_lines();

  std::string path_;
  bool executable_;
  bool firmware_;
  ElfHead head_;
  Files files_;
  GoTable go_table_ = files_.binary ? GoTable(*files_.binary) : GoTable();
  std::optional<SymbolTable> symbols_;
  std::optional<Dwarf*> dwarf_;
};

}  // namespace pmp
