#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/file.h"

namespace pmp {

struct Mapping;

constexpr std::string_view kVdsoPath = "[vdso]";

/// Whether a path has '..' in it. No kernel lists such a one, and it would lead out of --sysroot or --debug-dir.
bool climbs_up(std::string_view path);

/// What was learned about a file of code while the process was still there to ask.
struct CodeFile {
  static constexpr size_t kHeadSize = 4096;
  /// For a slow line: enough for the program headers and the build ID, as linkers lay them out.
  static constexpr size_t kShortHeadSize = 1024;
  static constexpr size_t kLargestVdso = 256 << 10;

  std::string path;  ///< On the target.
  Bytes head;        ///< The start of the file as it is in memory, which tells the build that really runs.
  Fd content;        ///< The file itself, where it was at hand.
  std::string root;  ///< Where the process's root directory can be seen on this machine, if anywhere.
  /// A path on the target under which the agent keeps it open, even if it is deleted or in a container.
  std::string open_as;
  bool executable = false;
  bool bare_metal = false;

  bool is_vdso() const { return path == kVdsoPath; }
  bool is_linked_by_go() const;
  /// `program` is what /proc/PID/exe links to.
  static CodeFile of(const Mapping& mapping, std::string_view program);
};

struct Mapping {
  Range range;
  uint64_t offset = 0;
  uint64_t inode = 0;
  bool executable = false;
  bool deleted = false;
  std::string path;
  std::shared_ptr<const CodeFile> file;  ///< Only of executable mappings, and not of generated code.

  bool is_vdso() const { return path == kVdsoPath; }
  bool has_code_file() const { return executable && (is_vdso() || (inode != 0 && path.starts_with('/'))); }
};

/// One generation of a process's address space. It does not change once it is shared.
struct MemoryMap {
  int pid = 0;
  std::vector<Mapping> mappings;
  std::string perf_map;  ///< Where the process would list its generated code, as a path on this machine.
  /// There is no kernel: stacks end where no caller is left, and go on through interrupts.
  bool bare_metal = false;

  /// Reads /proc/PID/maps. Lines that make no sense are skipped.
  static MemoryMap parse(std::string_view text);

  const Mapping* find(Address address) const;
  /// Android maps libraries straight from an APK, which is a zip file. This is where in it the library of `code`
  /// begins.
  uint64_t start_in_archive(const Mapping& code) const;
  /// Where the start of `code`'s file is mapped; for the vDSO, all of it.
  Range head_of(const Mapping& code) const;
  /// Takes over the files of `earlier` that are still mapped in the same place.
  void inherit_files(const MemoryMap& earlier);
  bool same_code(const MemoryMap& other) const;
};

}  // namespace pmp
