#include "ptrace/wait_status.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>

namespace pmp {

WaitStatus::WaitStatus(int raw) : raw_(raw) {
  if (WIFEXITED(raw)) return;
  if (!WIFSTOPPED(raw)) {
    kind_ = Kind::killed;
    signal_ = WTERMSIG(raw);
    return;
  }
  switch (raw >> 16) {
    case 0: kind_ = Kind::signal; break;
    case PTRACE_EVENT_STOP: kind_ = WSTOPSIG(raw) == SIGTRAP ? Kind::interrupt : Kind::job_stop; break;
    case PTRACE_EVENT_EXEC: kind_ = Kind::exec; break;
    default: kind_ = Kind::new_task;  // Tracee::seize() asks for no other events than clone, fork and vfork.
  }
  if (kind_ == Kind::signal || kind_ == Kind::job_stop) signal_ = WSTOPSIG(raw);
}

WaitStatus WaitStatus::from_child_info(int code, int status) {
  constexpr int kStoppedMark = 0x7f;
  constexpr int kCoreMark = 0x80;
  switch (code) {
    case CLD_EXITED: return WaitStatus(status << 8);
    case CLD_KILLED: return WaitStatus(status);
    case CLD_DUMPED: return WaitStatus(status | kCoreMark);
    default: return WaitStatus(status << 8 | kStoppedMark);
  }
}

}  // namespace pmp
