#include "capture/local/proc_file.h"

#include "ptrace/memory.h"

#include <fmt/format.h>
#include <sys/resource.h>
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
  for (const Range& range : ranges) copies.push_back({range.start, read_memory(tid, range)});
  return copies;
}

}  // namespace pmp
