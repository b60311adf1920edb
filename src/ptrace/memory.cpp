#include "ptrace/memory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace pmp {

Bytes read_memory(int tid, Range range) {
  Bytes bytes(range.empty() ? 0 : range.size(), '\0');
  const iovec here{bytes.data(), bytes.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes the target's address as a pointer.
  const iovec there{reinterpret_cast<void*>(static_cast<uintptr_t>(range.start)), bytes.size()};
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(process_vm_readv(tid, &here, 1, &there, 1, 0), 0)));
  return bytes;
}

MemoryFile::MemoryFile(int tid) : file_(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDWR | O_CLOEXEC)) {}

bool MemoryFile::write(Address address, ByteView bytes) const { return file_.write_at(address, bytes); }

}  // namespace pmp
