#include "image/elf_file.h"

#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "image/dynamic_symbols.h"

namespace pmp {
namespace {

std::string_view string_at(Elf* elf, size_t table, size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text == nullptr ? "" : text;
}

Elf_Data* data_of(Elf* elf, size_t section) { return elf_getdata(elf_getscn(elf, section), nullptr); }

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(Fd fd, std::string path) {
  if (!fd || !fd.size()) return nullptr;
  ElfHead head = ElfHead::read(fd);
  if (head.arch == nullptr) return nullptr;
  return std::unique_ptr<ElfFile>(new ElfFile(std::move(fd), std::move(path), std::move(head)));
}

ElfFile::ElfFile(Fd fd, std::string path, ElfHead head)
    : fd_(std::move(fd)), path_(std::move(path)), head_(std::move(head)) {
  elf_version(EV_CURRENT);
  elf_ = elf_begin(fd_.get(), ELF_C_READ, nullptr);
  GElf_Ehdr header;
  size_t names = 0;
  if (gelf_getehdr(elf_, &header) == nullptr || elf_getshdrstrndx(elf_, &names) != 0) {
    damaged_ = true;
    return;
  }
  const uint64_t size = fd_.size().value_or(0);
  for (Elf_Scn* section = elf_nextscn(elf_, nullptr); section != nullptr; section = elf_nextscn(elf_, section)) {
    GElf_Shdr row;
    if (gelf_getshdr(section, &row) == nullptr ||
        (row.sh_type != SHT_NOBITS && (row.sh_offset > size || row.sh_size > size - row.sh_offset))) {
      damaged_ = true;
      continue;
    }
    sections_.push_back({string_at(elf_, names, row.sh_name), elf_ndxscn(section), row.sh_type, row.sh_link,
                         (row.sh_flags & SHF_EXECINSTR) != 0, Range{row.sh_addr, row.sh_addr + row.sh_size}});
  }
  damaged_ |= header.e_shnum != 0 && sections_.empty();
  // libelf gives the headers of notes in the host's byte order.
  if (head_.build_id.empty()) head_.build_id = build_id_in_notes(section(".note.gnu.build-id"), ByteOrder::little);
}

ElfFile::~ElfFile() {
  dwarf_end(dwarf_.value_or(nullptr));
  elf_end(elf_);
}

/// libdw reads and decompresses every debug section that it knows, at once, but passes over those without content.
/// Nothing here asks where variables are, or for macros. This changes only libelf's copy of the headers.
void ElfFile::hide_unused_debug_sections() {
  for (const char* name : {".debug_loc", ".debug_loclists", ".debug_macro", ".debug_macinfo", ".debug_pubnames"}) {
    const Section* found = find_section(name);
    Elf_Scn* section = found == nullptr ? nullptr : elf_getscn(elf_, found->index);
    GElf_Shdr row;
    if (gelf_getshdr(section, &row) == nullptr) continue;
    row.sh_type = SHT_NOBITS;
    gelf_update_shdr(section, &row);
  }
}

Dwarf* ElfFile::dwarf() {
  if (!dwarf_) {
    const bool expected = has_debug_info() || has_section(".debug_frame") || has_section(".debug_str");
    hide_unused_debug_sections();
    dwarf_ = expected ? dwarf_begin_elf(elf_, DWARF_C_READ, nullptr) : nullptr;
    damaged_ |= has_debug_info() && *dwarf_ == nullptr;
  }
  return *dwarf_;
}

uint32_t ElfFile::checksum() const { return crc32_of(fd_.read_at(0, fd_.size().value_or(0))); }

const ElfFile::Section* ElfFile::find_section(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name && section.type != SHT_NOBITS) return &section;
  }
  return nullptr;
}

bool ElfFile::has_section(std::string_view name) const { return find_section(name) != nullptr; }

bool ElfFile::has_code() const {
  return std::none_of(sections_.begin(), sections_.end(),
                      [](const Section& section) { return section.code && section.type == SHT_NOBITS; });
}

ByteView ElfFile::section(std::string_view name) const {
  const Section* found = find_section(name);
  const Elf_Data* data = found == nullptr ? nullptr : data_of(elf_, found->index);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::optional<uint64_t> ElfFile::section_address(std::string_view name) const {
  const Section* found = find_section(name);
  return found == nullptr ? std::nullopt : std::optional(found->range.start);
}

std::vector<Range> ElfFile::code_ranges(std::string_view name_part) const {
  std::vector<Range> ranges;
  for (const Section& section : sections_) {
    if (section.code && contains(section.name, name_part)) ranges.push_back(section.range);
  }
  if (!ranges.empty() || !name_part.empty()) return ranges;
  for (const Segment& segment : head_.segments) {
    if (segment.type == PT_LOAD && segment.executable) {
      ranges.push_back({segment.address, segment.address + segment.file_size});
    }
  }
  return ranges;
}

ByteView ElfFile::bytes_at(FileAddress address) {
  // A large program's code is read a window at a time. Windows overlap, so each address has room behind it.
  constexpr uint64_t kWindow = 256 << 10;
  constexpr uint64_t kOverlap = 16 << 10;
  for (size_t i = 0; i < head_.segments.size(); ++i) {
    const Segment& segment = head_.segments[i];
    const uint64_t offset = address.value - segment.address;
    if (segment.type != PT_LOAD || offset >= segment.file_size) continue;
    const uint64_t start = offset - offset % kWindow;
    const auto [window, fresh] = windows_.try_emplace({i, start});
    if (fresh)
      window->second = fd_.read_at(segment.offset + start, std::min(kWindow + kOverlap, segment.file_size - start));
    return ByteView(window->second).substr(std::min<uint64_t>(offset - start, window->second.size()));
  }
  return {};
}

std::vector<ElfSymbol> ElfFile::functions() const {
  std::vector<ElfSymbol> symbols;
  const auto add_table = [&](Elf_Data* rows, const auto& name_at) {
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(rows, i, &symbol) != nullptr; ++i) {
      const int type = GELF_ST_TYPE(symbol.st_info);
      const bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
      const bool label = type == STT_NOTYPE && (!local || symbol.st_size != 0);
      if (type != STT_FUNC && type != STT_GNU_IFUNC && !label) continue;
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) continue;
      const std::string_view name = cut(name_at(symbol.st_name), '@').first;
      const bool weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK;
      if (!name.empty() && name[0] != '$')
        symbols.push_back({symbol.st_value, symbol.st_size, name, local, label, weak});
    }
  };
  for (const Section& table : sections_) {
    if (table.type == SHT_SYMTAB || table.type == SHT_DYNSYM)
      add_table(data_of(elf_, table.index), [&](size_t offset) { return string_at(elf_, table.link, offset); });
  }
  if (const auto exported = sections_.empty() ? find_dynamic_symbols(elf_, head_) : std::nullopt)
    add_table(exported->rows, [&](size_t offset) { return c_string_at(exported->names, offset); });
  return symbols;
}

std::vector<ElfSymbol> ElfFile::data_symbols() const {
  std::vector<ElfSymbol> symbols;
  const Section* table = find_section(".symtab");
  Elf_Data* data = table == nullptr ? nullptr : data_of(elf_, table->index);
  GElf_Sym symbol;
  for (int i = 1; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if ((type != STT_OBJECT && type != STT_NOTYPE) || symbol.st_shndx == SHN_UNDEF) continue;
    symbols.push_back({symbol.st_value, symbol.st_size, string_at(elf_, table->link, symbol.st_name),
                       GELF_ST_BIND(symbol.st_info) == STB_LOCAL, type == STT_NOTYPE});
  }
  return symbols;
}

std::map<uint64_t, std::string_view> ElfFile::imports() const {
  std::map<uint64_t, std::string_view> slots;
  for (const Section& table : sections_) {
    GElf_Shdr symbols;
    if (table.type != SHT_REL && table.type != SHT_RELA) continue;
    if (gelf_getshdr(elf_getscn(elf_, table.link), &symbols) == nullptr || symbols.sh_type != SHT_DYNSYM) continue;
    Elf_Data* rows = data_of(elf_, table.index);
    Elf_Data* symbol_rows = data_of(elf_, table.link);
    for (int i = 0;; ++i) {
      GElf_Rel plain{};
      GElf_Rela row{};
      if (table.type == SHT_REL ? gelf_getrel(rows, i, &plain) == nullptr : gelf_getrela(rows, i, &row) == nullptr)
        break;
      if (table.type == SHT_REL) row = {plain.r_offset, plain.r_info, 0};
      GElf_Sym symbol;
      const auto index = static_cast<int>(GELF_R_SYM(row.r_info));
      if (index != 0 && gelf_getsym(symbol_rows, index, &symbol) != nullptr) {
        slots[row.r_offset] = string_at(elf_, symbols.sh_link, symbol.st_name);
      }
    }
  }
  return slots;
}

}  // namespace pmp
