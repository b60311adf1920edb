#include "image/module.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <iterator>

namespace pmp {

Module::Module(const CodeFile& file, ElfHead head, Files files)
    : path_(file.path),
      executable_(file.executable),
      firmware_(file.bare_metal),
      head_(std::move(head)),
      files_(std::move(files)) {}

ElfFile* Module::debug() const { return files_.debug ? files_.debug.get() : files_.binary.get(); }

Dwarf* Module::dwarf() {
  if (!dwarf_) {
    dwarf_ = debug() == nullptr ? nullptr : debug()->dwarf();
    if (*dwarf_ != nullptr) move_dropped_lines();
    if (*dwarf_ != nullptr && files_.supplement && files_.supplement->dwarf() != nullptr) {
      dwarf_setalt(*dwarf_, files_.supplement->dwarf());
    }
  }
  return *dwarf_;
}

/// The lines of functions that the linker dropped stay behind at address 0, and libdw mixes them with those of real
/// code there. So they are moved far away, in libelf's copy of the section, before libdw reads them.
void Module::move_dropped_lines() {
  constexpr uint64_t kReach = 64 << 10;
  const std::vector<Range> code = debug()->code_ranges();
  const bool low = std::any_of(code.begin(), code.end(), [](const Range& range) { return range.start < kReach; });
  if (!low || symbols().starting_at({0}) != nullptr) return;
  const ByteView table = debug()->section(".debug_line");
  const uint8_t word = debug()->head().arch->word_size;
  const Bytes at_zero = Bytes{'\0', static_cast<char>(word + 1), DW_LNE_set_address} + Bytes(word, '\0');
  const Bytes far_away = debug()->head().arch->encode(uint64_t{0xf0} << (8 * (word - 1)), word);
  for (size_t at = table.find(at_zero); at != ByteView::npos; at = table.find(at_zero, at + at_zero.size())) {
    far_away.copy(const_cast<char*>(&table[at + at_zero.size() - word]), word);
  }
}

const SymbolTable& Module::symbols() {
  if (symbols_) return *symbols_;
  if (debug() == nullptr) return symbols_.emplace();
  std::vector<ElfSymbol> all;
  for (const ElfFile* file : {files_.binary.get(), files_.debug.get(), files_.mini_debug.get()}) {
    if (file == nullptr) continue;
    const std::vector<ElfSymbol> some = file->functions();
    all.insert(all.end(), some.begin(), some.end());
  }
  if (!debug()->has_section(".symtab")) std::ranges::copy(go_table_.functions(), std::back_inserter(all));
  return symbols_.emplace(std::move(all), *debug()->head().arch, debug()->code_ranges());
}

bool Module::damaged() const {
  return (files_.binary && files_.binary->damaged()) || (files_.debug && files_.debug->damaged());
}

uint64_t Module::bias(const Mapping& mapping) const {
  const uint64_t offset = mapping.offset - files_.start_in_archive;
  // lld and mold let segments share a page of the file, so the offset alone does not tell the segment.
  for (const Segment& segment : head_.segments) {
    if (segment.type == PT_LOAD && segment.executable && segment.offset < offset + mapping.range.size() &&
        offset < segment.offset + segment.memory_size) {
      return mapping.range.start - offset - (segment.address - segment.offset);
    }
  }
  return mapping.range.start - offset;
}

}  // namespace pmp
