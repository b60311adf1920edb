#include "ptrace/memory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace pmp {

Bytes read_memory(int tid, Range range) {
  Bytes bytes(range.empty() ? 0 : range.size(), '\0');
  const iovec here{bytes.data(), bytes.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes the target's address as a pointer.
  const iovec there{reinterpret_cast<void*>(static_cast<uintptr_t>(range.start)), bytes.size()};
  const ssize_t size = process_vm_readv(tid, &here, 1, &there, 1, 0);
  // Kernels for small devices are often built without CONFIG_CROSS_MEMORY_ATTACH.
  if (size < 0 && errno == ENOSYS) return MemoryFile(tid).read(range);
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  return bytes;
}

MemoryFile::MemoryFile(int tid) : file_(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDWR | O_CLOEXEC)) {}

bool MemoryFile::write(Address address, ByteView bytes) const { return file_.write_at(address, bytes); }

}  // namespace pmp
