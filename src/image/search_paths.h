#pragma once

#include <string>
#include <vector>

#include "image/elf_head.h"

namespace pmp {

/// Where the user says that host copies are.
struct SearchPaths {
  std::string exe;
  std::string sysroot;
  std::vector<std::string> debug_dirs;
  bool debuginfod = false;
  /// Other programs than `exe` are expected to run too, such as its launcher.
  bool exe_is_one_of_several = false;

  bool any() const { return !exe.empty() || !sysroot.empty() || !debug_dirs.empty() || debuginfod; }
  /// Throws if one of them does not exist or is not what it should be.
  void check() const;
  /// Throws if `exe` is not the program that runs.
  void check_executable(const std::string& path, const ElfHead& running) const;
};

}  // namespace pmp
