#include "arch/arch.h"

#include <elf.h>

#include "base/text.h"

namespace pmp {

Reg Arch::register_named(std::string_view wanted) const {
  Reg reg = 0;
  for (const std::string_view spellings : split(register_names, ' ')) {
    const auto [first, second] = cut(spellings, '/');
    if (wanted == first || (!second.empty() && wanted == second)) return reg;
    ++reg;
  }
  return kNoRegister;
}

const std::vector<const Arch*>& all_archs() {
  static const std::vector<const Arch*> archs{&arch_x86_64(),  &arch_i386(),    &arch_armhf(),   &arch_aarch64(),
                                              &arch_riscv64(), &arch_riscv32(), &arch_cortex_m()};
  return archs;
}

std::string arch_names() {
  std::vector<std::string> names;
  for (const Arch* arch : all_archs()) names.emplace_back(arch->name);
  return join(names, ", ");
}

const Arch* arch_named(std::string_view name) {
  for (const Arch* arch : all_archs()) {
    if (arch->name == name) return arch;
  }
  return nullptr;
}

const Arch* arch_for_gdb(std::string_view architecture) {
  for (const Arch* arch : all_archs()) {
    for (const std::string_view prefix : split(arch->gdb_names, ' ')) {
      if (architecture.starts_with(prefix)) return arch;
    }
  }
  return nullptr;
}

const Arch* arch_for_elf(ByteView header) {
  constexpr size_t kMachineOffset = offsetof(Elf32_Ehdr, e_machine);
  if (header.size() < kMachineOffset + 2 || !header.starts_with(ELFMAG) || header[EI_DATA] != ELFDATA2LSB) {
    return nullptr;
  }
  const unsigned word_size = header[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  for (const Arch* arch : all_archs()) {
    if (arch->elf_machine == load_number(&header[kMachineOffset], 2) && arch->word_size == word_size) return arch;
  }
  return nullptr;
}

}  // namespace pmp
