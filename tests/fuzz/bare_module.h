#pragma once

#include <elf.h>

#include <cstring>

#include "unwind/module_rules.h"

namespace pmp {

/// A module with nothing but these instructions, at kText.
class BareModule {
 public:
  static constexpr uint64_t kText = 0x100;

  BareModule(const Arch& arch, ByteView code) {
    const Bytes head = arch.word_size == 8 ? headers<Elf64_Ehdr, Elf64_Phdr>(arch, code.size())
                                           : headers<Elf32_Ehdr, Elf32_Phdr>(arch, code.size());
    Module::Files files;
    files.binary = ElfFile::open(Fd::in_memory(head + Bytes(code)), "bare");
    const ElfHead parsed = files.binary->head();
    rules_.emplace(module_.emplace(CodeFile{}, parsed, std::move(files)), arch);
  }

  ModuleRules& rules() { return *rules_; }

 private:
  template <typename Header, typename ProgramHeader>
  static Bytes headers(const Arch& arch, size_t size) {
    Header header{{0x7f, 'E', 'L', 'F', static_cast<uint8_t>(arch.word_size / 4), ELFDATA2LSB, EV_CURRENT},
                  ET_DYN,
                  arch.elf_machine,
                  EV_CURRENT};
    header.e_phoff = sizeof(Header);
    header.e_phnum = 1;
    ProgramHeader segment{PT_LOAD};
    segment.p_flags = PF_X;
    segment.p_offset = segment.p_vaddr = kText;
    segment.p_filesz = segment.p_memsz = static_cast<uint32_t>(size);
    Bytes bytes(kText, '\0');
    std::memcpy(bytes.data(), &header, sizeof header);
    std::memcpy(&bytes[sizeof header], &segment, sizeof segment);
    return bytes;
  }

  std::optional<Module> module_;
  std::optional<ModuleRules> rules_;
};

}  // namespace pmp
