#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "image/elf_file.h"
#include "image/symbol_table.h"
#include "memory/memory_map.h"
#include "memory/stack_memory.h"

namespace pmp {

/// What an ELF file says about the memory of the microcontroller that runs it.
class Firmware {
 public:
  /// Throws unless `path` is a linked program with code.
  explicit Firmware(const std::string& path);

  const Arch& arch() const { return *arch_; }
  ElfFile& elf() { return *elf_; }
  /// e_flags, in which a CPU may say how floating-point numbers are passed.
  uint32_t elf_flags() const;
  const std::shared_ptr<const CodeFile>& file() const { return file_; }

  /// The code, and as RAM: the variables, what lies between them and the initial stack pointer, and `more_ram`.
  std::shared_ptr<const MemoryMap> map(const std::vector<Range>& more_ram) const;
  /// How far a stack at `sp` can reach at most: to the end of the array that it is in, or of the main stack.
  std::optional<Address> stack_limit(Address sp) const;

  /// What must be in flash, in pieces of at most `size` bytes. The build ID is first, and the first few of the rest
  /// are spread over all the code.
  std::vector<MemoryCopy> flash_content(size_t size);
  /// The first place where `found` differs from `expected`, other than in what flashing tools patch.
  std::optional<Address> first_difference(const MemoryCopy& expected, ByteView found) const;
  std::optional<ProcessSpReader> process_sp_reader();

 private:
  void find_stack_tops();
  std::vector<Range> ram() const;
  std::vector<Range> flashed_code() const;

  std::unique_ptr<ElfFile> elf_;
  const Arch* arch_;
  std::shared_ptr<const CodeFile> file_;
  SymbolTable functions_;
  std::vector<Range> variables_;
  std::vector<Address> stack_tops_;
  Range build_id_;
};

}  // namespace pmp
