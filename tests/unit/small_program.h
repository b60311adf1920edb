#pragma once

#include <elf.h>

#include <array>
#include <string>
#include <vector>

#include "memory/memory_map.h"

namespace pmp {

/// An x86-64 program with three functions and their symbols, as a file and as it is loaded.
namespace small_program {

constexpr Address kBase = 0x400000;
constexpr Address kMain = kBase + 0x100;
constexpr Address kAfterCall = kMain + 5;
constexpr Address kWork = kBase + 0x110;
constexpr Address kOther = kBase + 0x120;
constexpr uint64_t kPage = 0x1000;
constexpr Address kStack = 0x7000'0800;
constexpr std::string_view kPath = "/small";
constexpr std::string_view kMaps =
    "00400000-00401000 r-xp 00000000 08:01 7 /small\n"
    "70000000-70001000 rw-p 00000000 00:00 0 [stack]\n";

template <typename T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// One page.
inline Bytes file() {
  using namespace std::string_view_literals;
  constexpr uint32_t kSymbols = 0x400;
  constexpr uint32_t kNames = 0x500;
  constexpr uint32_t kSections = 0x600;
  constexpr uint64_t kEnd = 0x130;
  Bytes image(kPage, '\0');
  const auto put = [&](uint64_t offset, ByteView bytes) { image.replace(offset, bytes.size(), bytes); };

  Bytes names(1, '\0');
  const auto name = [&](std::string_view text) {
    const auto offset = static_cast<uint32_t>(names.size());
    names.append(text).push_back('\0');
    return offset;
  };
  Bytes symbols = bytes_of(Elf64_Sym{});
  const auto function = [&](std::string_view text, Address address, ByteView code) {
    put(address - kBase, code);
    symbols += bytes_of(Elf64_Sym{name(text), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, address, code.size()});
  };
  function("main", kMain, "\xe8\x0b\0\0\0\x31\xc0\xc3"sv);  // call work; xor %eax,%eax; ret
  function("work", kWork, "\x8b\x07\xc3"sv);                // mov (%rdi),%eax; ret
  function("other", kOther, "\x31\xc0\xc3"sv);              // xor %eax,%eax; ret
  put(kSymbols, symbols);

  std::array<Elf64_Shdr, 4> sections{};
  sections[1] = {name(".text"), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kMain, kMain - kBase, kBase + kEnd - kMain};
  sections[2] = {name(".symtab"), SHT_SYMTAB, 0, 0, kSymbols, symbols.size(), 3, 1, 8, sizeof(Elf64_Sym)};
  sections[3] = {name(".strtab"), SHT_STRTAB, 0, 0, kNames};
  sections[3].sh_size = names.size();
  put(kNames, names);
  put(kSections, bytes_of(sections));

  Elf64_Ehdr header{{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT}, ET_EXEC, EM_X86_64, EV_CURRENT, kMain};
  header.e_phoff = header.e_ehsize = sizeof header;
  header.e_phentsize = sizeof(Elf64_Phdr);
  header.e_phnum = 1;
  header.e_shoff = kSections;
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = sections.size();
  header.e_shstrndx = 3;
  put(0, bytes_of(header) + bytes_of(Elf64_Phdr{PT_LOAD, PF_R | PF_X, 0, kBase, kBase, kEnd, kEnd, kPage}));
  return image;
}

inline std::shared_ptr<const MemoryMap> map() {
  const auto loaded = std::make_shared<MemoryMap>(MemoryMap::parse(kMaps));
  const auto code = std::make_shared<CodeFile>(CodeFile::of(loaded->mappings[0], kPath));
  code->head = file();
  code->content = Fd::in_memory(code->head);
  loaded->mappings[0].file = code;
  return loaded;
}

}  // namespace small_program
}  // namespace pmp
