#pragma once

#include "image/elf_file.h"

namespace pmp {

/// Whether the client library is installed.
bool can_ask_debuginfod();
/// A debug file from the servers in DEBUGINFOD_URLS, or null.
std::unique_ptr<ElfFile> ask_debuginfod(const std::string& build_id);

}  // namespace pmp
