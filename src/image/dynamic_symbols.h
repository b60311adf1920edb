#pragma once

#include <libelf.h>

#include <optional>

#include "image/elf_head.h"

namespace pmp {

/// A table of symbols, and their names. libelf owns both.
struct DynamicSymbols {
  Elf_Data* rows = nullptr;
  ByteView names;
};

/// Finds the exported symbols as the loader does, for a file whose section headers are gone, as after sstrip.
std::optional<DynamicSymbols> find_dynamic_symbols(Elf* elf, const ElfHead& head);

}  // namespace pmp
