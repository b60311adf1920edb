#include "arch/arch.h"

#include <elf.h>

#include "base/text.h"

namespace pmp {
namespace {

struct ElfIdentity {
  uint64_t machine;
  unsigned word_size;
  ByteOrder byte_order;
  uint64_t flags;
};

std::optional<ElfIdentity> identity_of(ByteView header) {
  constexpr size_t kMachineOffset = offsetof(Elf32_Ehdr, e_machine);
  if (header.size() < kMachineOffset + 2 || !header.starts_with(ELFMAG) ||
      (header[EI_DATA] != ELFDATA2LSB && header[EI_DATA] != ELFDATA2MSB)) {
    return std::nullopt;
  }
  const ByteOrder order = header[EI_DATA] == ELFDATA2MSB ? ByteOrder::big : ByteOrder::little;
  const bool wide = header[EI_CLASS] == ELFCLASS64;
  const size_t flags = wide ? offsetof(Elf64_Ehdr, e_flags) : offsetof(Elf32_Ehdr, e_flags);
  return ElfIdentity{load_number(&header[kMachineOffset], 2, order), wide ? 8U : 4U, order,
                     header.size() < flags + 4 ? 0 : load_number(&header[flags], 4, order)};
}

std::string machine_name(uint64_t machine) {
  switch (machine) {
    case EM_386:
    case EM_X86_64: return "x86";
    case EM_ARM:
    case EM_AARCH64: return "ARM";
    case EM_RISCV: return "RISC-V";
    case EM_MIPS: return "MIPS";
    case EM_PPC:
    case EM_PPC64: return "PowerPC";
    case EM_S390: return "s390";
    case EM_SPARC:
    case EM_SPARCV9: return "SPARC";
    case EM_68K: return "m68k";
    case EM_SH: return "SuperH";
    case EM_AVR: return "AVR";
    case EM_XTENSA: return "Xtensa";
    default: return "ELF machine " + std::to_string(machine);
  }
}

const Arch* arch_for_architecture(std::string_view architecture, const Arch* expected) {
  for (const Arch* arch : all_archs()) {
    for (const std::string_view prefix : split(arch->stub.architectures, ' ')) {
      if (architecture.starts_with(prefix)) return arch;
    }
  }
  const bool is_left_open = architecture.empty() || (expected != nullptr && !expected->stub.family.empty() &&
                                                     architecture.starts_with(expected->stub.family));
  return is_left_open ? expected : nullptr;
}

}  // namespace

const std::vector<const Arch*>& all_archs() {
#define PMP_ADDRESS_OF_ARCH(name) &arch_##name(),
  static const std::vector<const Arch*> archs{PMP_FOR_EACH_CPU(PMP_ADDRESS_OF_ARCH)};
#undef PMP_ADDRESS_OF_ARCH
  return archs;
}

std::string arch_names() {
  std::vector<std::string> names;
  for (const Arch* arch : all_archs()) names.emplace_back(arch->name);
  return join(names, ", ");
}

const Arch* arch_named(std::string_view name) {
  if (name == "armel") return &arch_armhf();  // They differ only in floating point.
  for (const Arch* arch : all_archs()) {
    if (arch->name == name) return arch;
  }
  return nullptr;
}

const Arch* arch_for_stub(std::string_view architecture, const std::function<bool(std::string_view)>& has_register,
                          const Arch* expected) {
  const Arch* named = arch_for_architecture(architecture, expected);
  for (const Arch* arch : all_archs()) {
    const ArchVariant& variant = arch->variant;
    if (variant.of == nullptr) continue;
    const bool confirmed = variant.of == named && arch == expected && has_register(variant.confirming_register);
    if (confirmed || has_register(variant.certain_register)) return arch;
  }
  return named;
}

const Arch* arch_for_elf(ByteView header) {
  const auto file = identity_of(header);
  if (!file) return nullptr;
  for (const Arch* arch : all_archs()) {
    if (arch->elf_machine == file->machine && arch->word_size == file->word_size &&
        arch->byte_order == file->byte_order && (arch->foreign_elf_flags & file->flags) == 0) {
      return arch;
    }
  }
  return nullptr;
}

const Arch& variant_for_elf(const Arch& arch, const std::function<ByteView(std::string_view)>& section) {
  for (const Arch* each : all_archs()) {
    if (each->variant.of == &arch && each->variant.is_marked(section(each->variant.section))) return *each;
  }
  return arch;
}

std::string describe_elf_cpu(ByteView header) {
  const auto file = identity_of(header);
  if (!file) return "";
  return std::string(file->byte_order == ByteOrder::big ? "big" : "little") + "-endian " +
         (file->word_size == 8 ? "64" : "32") + "-bit " + machine_name(file->machine) +
         (file->machine == EM_MIPS && (file->flags & EF_MIPS_ABI2) != 0 ? " with the n32 ABI" : "");
}

}  // namespace pmp
