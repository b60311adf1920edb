#pragma once

#include "base/address.h"
#include "base/file.h"

// Another process's memory. It need not be stopped or traced, but pmp needs the right to trace it.

namespace pmp {

/// Copies a range as far as it is mapped and readable, with one system call. It allocates only the result.
Bytes read_memory(int tid, Range range);

/// Slower than read_memory(), but it ignores the protection of pages, and so can change code. It stays with the
/// address space that the thread had when it was opened, so open another after an exec.
class MemoryFile {
 public:
  MemoryFile() = default;
  explicit MemoryFile(int tid);

  explicit operator bool() const { return static_cast<bool>(file_); }
  /// As far as it is mapped.
  Bytes read(Range range) const { return file_.read_at(range.start, range.size()); }
  bool write(Address address, ByteView bytes) const;

 private:
  Fd file_;
};

}  // namespace pmp
