#include "target/remote/session.h"

#include <algorithm>

#include "target/proc_text.h"

namespace pmp {

void Session::tally(Hold::Cause cause, int tid, Nanos length) {
  queue_.put(Hold{cause, tid, std::max(length, kMicrosecond), time_, "", pid_});
}

void Session::check_attachable(int pid) {
  const Bytes status = files().read_now(fmt::format("/proc/{}/status", pid));
  const std::string_view tracer = proc_field(status, "TracerPid");
  if (status.empty()) fail("no such process on the target: {}; look for it there with ps, or give --name", pid);
  if (tracer != "0") fail("process {} on the target is already traced by process {}; detach that first", pid, tracer);
  if (proc_field(status, "State").starts_with('T')) {
    fail("process {} on the target is stopped, and gdbserver would set it running; continue it first with kill -CONT",
         pid);
  }
}

Description Session::describe() {
  if (qualified_ids_ && !stub_->has_native_signals()) link_.send(fmt::format("Hgp{:x}.0", pid_));
  return stub_->describe(nullptr);
}

}  // namespace pmp
