#include "image/search_paths.h"

#include <elf.h>

#include <cerrno>
#include <cstdlib>

#include "base/environment.h"
#include "base/error.h"
#include "image/debuginfod.h"
#include "image/elf_file.h"

namespace pmp {

void SearchPaths::check() const {
  if (!exe.empty() && !Fd::open(exe)) {
    fail("cannot read --exe {}: {}; give the path of the program's copy on this machine", exe, errno_text(errno));
  }
  if (!exe.empty() && !ElfFile::open(exe)) {
    ElfHead::parse(Fd::open(exe).read_at(0, sizeof(Elf64_Ehdr))).refuse_unknown_cpu("--exe " + exe);
    fail("--exe {} is not an ELF program for a CPU that pmp knows; give the linked binary, or leave --exe out", exe);
  }
  if (!sysroot.empty() && !is_directory(sysroot)) {
    fail("--sysroot {} is not a directory; give the directory that holds a copy of the target's /lib and /usr",
         sysroot);
  }
  for (const std::string& directory : debug_dirs) {
    if (!is_directory(directory))
      fail("--debug-dir {} is not a directory; give the one with the debug files", directory);
  }
  if (debuginfod && !can_ask_debuginfod()) fail("--debuginfod needs libdebuginfod; install libdebuginfod1");
  if (debuginfod && environment("DEBUGINFOD_URLS").empty()) {
    fail("--debuginfod needs a server; put its address in DEBUGINFOD_URLS");
  }
}

void SearchPaths::check_executable(const std::string& path, const ElfHead& running) const {
  running.refuse_unknown_cpu(path);
  const auto given = exe.empty() ? nullptr : ElfFile::open(exe);
  if (!given || given->head().could_be(running)) return;
  if (given->head().arch != running.arch) {
    fail("--exe {} is built for {}, but the target is {}; give the cross-compiled binary, or leave --exe out", exe,
         given->head().arch->name, running.arch->name);
  }
  const auto id = [](const ElfHead& head) { return head.build_id.empty() ? "none" : head.build_id.substr(0, 12); };
  fail("--exe {} (build ID {}) does not match the target's {} (build ID {}); give the same build, or leave --exe out",
       exe, id(given->head()), path, id(running));
}

}  // namespace pmp
