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

bool LocalThread::was_preempted() {
  ProcFile::Buffer buffer;
  const auto count = parse_integer(proc_field(status.read(buffer), "nonvoluntary_ctxt_switches"));
  return std::exchange(preemptions, count) != count || !count;
}

}  // namespace pmp
