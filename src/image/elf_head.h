#pragma once

#include <string>
#include <vector>

#include "arch/arch.h"
#include "base/address.h"
#include "base/file.h"

namespace pmp {

struct Segment {
  uint32_t type = 0;
  bool executable = false;
  uint64_t offset = 0;
  uint64_t address = 0;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
  bool writable = false;
  uint64_t load_address = 0;  ///< In firmware, where it is flashed.
};

/// What the first page of an ELF file says. That page is also in the target's memory, so it can be had without the
/// file, and it tells whether a file is the one that runs.
struct ElfHead {
  const Arch* arch = nullptr;  ///< Null unless this is an ELF file for a CPU that pmp knows.
  uint64_t entry = 0;
  std::vector<Segment> segments;
  std::string build_id;     ///< In hex; may be empty.
  std::string unknown_cpu;  ///< The CPU's name, if this is an ELF file for one that pmp does not know.

  static ElfHead parse(ByteView bytes) { return parse(bytes, arch_for_elf(bytes)); }
  static ElfHead parse(ByteView bytes, const Arch* arch, const Fd* file = nullptr);
  /// Also finds the segments where BOLT or patchelf has moved their table away from the first page.
  static ElfHead read(const Fd& file);

  /// Throws if there is an `unknown_cpu`. `what` names the file.
  void refuse_unknown_cpu(std::string_view what) const;
  /// False when the two are known to be different builds. Without build IDs, the layout is the evidence.
  bool could_be(const ElfHead& other) const;
};

/// The build ID in hex, from the content of a note section or segment.
std::string build_id_in_notes(ByteView notes, ByteOrder order);

}  // namespace pmp
