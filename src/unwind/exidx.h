#pragma once

#include <optional>

#include "image/elf_file.h"
#include "unwind/rule.h"

namespace pmp {

/// The rule in ARM's exception index. It is exact only at calls. CANTUNWIND gives nothing: it means that the linker
/// had no table, not that the stack ends.
std::optional<Rule> exidx_rule(ElfFile& binary, FileAddress address);

/// Translates the unwind instructions of the EHABI, section 10.3.
std::optional<Rule> translate_exidx(ByteView opcodes);

}  // namespace pmp
