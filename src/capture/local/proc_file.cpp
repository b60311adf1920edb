#include "capture/local/proc_file.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace pmp {

ProcFile::ProcFile(int pid, int tid, std::string_view name)
    : path_(fmt::format("/proc/{}/task/{}/{}", pid, tid, name)) {}

void ProcFile::keep_open() {
  if (fd_) return;
  Fd fd = Fd::open(path_);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (static_cast<rlim_t>(fd.get()) < limit.rlim_cur / 2) fd_ = std::move(fd);
}

std::string_view ProcFile::read(Buffer& buffer) const {
  const Fd once = fd_ ? Fd() : Fd::open(path_);
  const ssize_t size = pread(fd_ ? fd_.get() : once.get(), buffer.data(), buffer.size(), 0);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::vector<MemoryCopy> copy_memory(int tid, const std::vector<Range>& ranges) {
  std::vector<MemoryCopy> copies;
  copies.reserve(ranges.size());
  for (const Range& range : ranges) {
    MemoryCopy& copy = copies.emplace_back(MemoryCopy{range.start, Bytes(range.empty() ? 0 : range.size(), '\0')});
    const iovec here{copy.bytes.data(), copy.bytes.size()};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes the target's address as a pointer.
    const iovec there{reinterpret_cast<void*>(static_cast<uintptr_t>(range.start)), copy.bytes.size()};
    copy.bytes.resize(static_cast<size_t>(std::max<ssize_t>(process_vm_readv(tid, &here, 1, &there, 1, 0), 0)));
  }
  return copies;
}

}  // namespace pmp
