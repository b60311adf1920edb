#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/file.h"
#include "memory/stack_memory.h"

namespace pmp {

/// A small file in /proc that is read again and again. Two threads may read it at once.
class ProcFile {
 public:
  using Buffer = std::array<char, 2048>;

  ProcFile(int pid, int tid, std::string_view name);

  /// Keeps it open from now on, unless descriptors are scarce. Not while another thread reads.
  void keep_open();
  void close() { fd_ = Fd(); }
  /// Empty if it can't be read.
  std::string_view read(Buffer& buffer) const;

 private:
  std::string path_;
  Fd fd_;
};

/// Copies another process's memory, each range as far as it is mapped.
std::vector<MemoryCopy> copy_memory(int tid, const std::vector<Range>& ranges);

}  // namespace pmp
