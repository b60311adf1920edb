#pragma once

#include <elf.h>

#include <memory>
#include <string>

#include "image/elf_head.h"
#include "memory/memory_map.h"
#include "rsp/client/stub.h"

namespace pmp {

/// Finds a program's code without /proc: from the auxiliary vector, and the dynamic linker's list of libraries. It
/// reads the program's memory and waits for the replies, so the program must be held.
class LoadedModules {
 public:
  /// `program` is the head of the file at `path`, on this machine.
  LoadedModules(Stub& stub, std::string path, ElfHead program);

  /// Reads the list again. The map has only code.
  void refresh();
  const std::shared_ptr<const MemoryMap>& map() const { return map_; }
  const std::shared_ptr<const CodeFile>& executable() const { return executable_; }
  /// An address above all frames of the first thread's stack, or 0.
  Address main_stack_top() const { return auxiliary(AT_RANDOM); }

 private:
  Bytes read(Range range);
  Address word_at(Address address) { return arch_.load(read({address, address + arch_.word_size})); }
  /// In a list of pairs of words, such as the auxiliary vector. 0 if the key is not there.
  uint64_t value_in(ByteView pairs, uint64_t key) const;
  uint64_t auxiliary(uint64_t key) const { return value_in(auxiliary_, key); }
  /// The first entry of the dynamic linker's list. 0 in a static program, and before the linker has run.
  Address first_link();
  std::shared_ptr<const CodeFile> add(MemoryMap& map, const std::string& path, Address start);

  Stub& stub_;
  std::string path_;
  ElfHead program_;
  const Arch& arch_;
  Bytes auxiliary_;
  Address bias_ = 0;
  std::shared_ptr<const MemoryMap> map_ = std::make_shared<MemoryMap>();
  std::shared_ptr<const CodeFile> executable_;
};

}  // namespace pmp
