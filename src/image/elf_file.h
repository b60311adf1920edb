#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "image/elf_head.h"

struct Elf;
struct Dwarf;

namespace pmp {

struct ElfSymbol {
  uint64_t address = 0;  ///< With the Thumb bit.
  uint64_t size = 0;
  std::string_view name;
  bool local = false;
  bool untyped = false;  ///< A label in assembly code.
  bool weak = false;
};

/// An open ELF file. It is read and not mapped, so that overwriting it in a run can't crash pmp. Not thread-safe.
class ElfFile {
 public:
  /// Null unless it is an ELF file for a CPU that pmp knows.
  static std::unique_ptr<ElfFile> open(Fd fd, std::string path);
  static std::unique_ptr<ElfFile> open(const std::string& path) { return open(Fd::open(path), path); }

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  const std::string& path() const { return path_; }
  const ElfHead& head() const { return head_; }
  Elf* elf() const { return elf_; }
  /// Null without debug information. Opening it reads, and if need be decompresses, all that pmp uses of it.
  Dwarf* dwarf();
  /// Cut short, or with tables that libelf or libdw refuse.
  bool damaged() const { return damaged_; }
  uint32_t checksum() const;

  bool has_section(std::string_view name) const;
  bool has_debug_info() const { return has_section(".debug_info") || has_section(".zdebug_info"); }
  /// False for a separate debug file.
  bool has_code() const;
  ByteView section(std::string_view name) const;
  /// The sections of instructions whose name has `name_part`; with no section table, the executable segments.
  std::vector<Range> code_ranges(std::string_view name_part = "") const;
  /// At least 16 KiB from `address`, or up to the end of its segment; empty if the file has nothing there.
  ByteView bytes_at(FileAddress address);

  /// Defined functions, from both symbol tables.
  std::vector<ElfSymbol> functions() const;
  /// Variables, and the symbols that a linker script defines.
  std::vector<ElfSymbol> data_symbols() const;
  /// The name of the function that the loader puts in each slot of the global offset table.
  std::map<uint64_t, std::string_view> imports() const;
  std::optional<uint64_t> section_address(std::string_view name) const;

 private:
  struct Section {
    std::string_view name;
    size_t index;
    uint32_t type;
    uint32_t link;
    bool code;
    Range range;
  };

  ElfFile(Fd fd, std::string path, ElfHead head);
  const Section* find_section(std::string_view name) const;
  void hide_unused_debug_sections();

  Fd fd_;
  std::string path_;
  ElfHead head_;
  Elf* elf_ = nullptr;
  std::optional<Dwarf*> dwarf_;
  bool damaged_ = false;
  std::vector<Section> sections_;
  std::map<std::pair<size_t, uint64_t>, Bytes> windows_;
};

}  // namespace pmp
