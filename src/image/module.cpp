#include "image/module.h"

#include <elfutils/libdw.h>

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
    if (*dwarf_ != nullptr && files_.supplement && files_.supplement->dwarf() != nullptr) {
      dwarf_setalt(*dwarf_, files_.supplement->dwarf());
    }
  }
  return *dwarf_;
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
  return symbols_.emplace(std::move(all), *debug()->head().arch, debug()->code_ranges());
}

bool Module::damaged() const {
  return (files_.binary && files_.binary->damaged()) || (files_.debug && files_.debug->damaged());
}

uint64_t Module::bias(const Mapping& mapping) const {
  // lld and mold let segments share a page of the file, so the offset alone does not tell the segment.
  for (const Segment& segment : head_.segments) {
    if (segment.type == PT_LOAD && segment.executable && segment.offset < mapping.offset + mapping.range.size() &&
        mapping.offset < segment.offset + segment.memory_size) {
      return mapping.range.start - mapping.offset - (segment.address - segment.offset);
    }
  }
  return mapping.range.start - mapping.offset;
}

}  // namespace pmp
