#include "capture/local/local_thread.h"

namespace pmp {

bool sees_kernel_stacks() {
  static const bool readable = !read_file("/proc/self/stack").value_or("").empty();
  return readable;
}

std::optional<SchedStat> LocalThread::read_sched() const {
  ProcFile::Buffer buffer;
  return SchedStat::parse(schedstat.read(buffer));
}

}  // namespace pmp
