#include "ptrace/launched_program.h"

#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "linux/proc_text.h"
#include "ptrace/access.h"
#include "ptrace/tracee.h"

namespace pmp {

LaunchedProgram::LaunchedProgram(const std::vector<std::string>& command, Options options)
    : name_(command.at(0)),
      child_(command, {.output = options.divert_output ? STDERR_FILENO : -1,
                       .own_session = options.keep,
                       .paused = options.start == Start::when_traced}) {
  if (options.start == Start::at_once) check_exec();
  if (options.keep) child_.leave_running();
}

void LaunchedProgram::check_exec() {
  const int error = child_.exec_error();
  if (error == 0) return;
  const char* cure = "check the name, and write ./NAME for a program in this directory";
  if (error == EACCES) cure = "check that it is a program, and make it executable with chmod +x";
  if (error == ENOEXEC) cure = "if it is for another CPU, run it there under gdbserver and use pmp remote";
  fail("cannot run {}: {}; {}", name_, errno_text(error), cure);
}

void LaunchedProgram::start_traced() {
  if (Tracee(pid()).seize(Tracee::Follow::new_tasks) != Tracee::Seize::done) throw Error(explain_refusal(pid(), pid()));
  // Waiting for the exec here could last for ever: a signal may stop the child first, until its tracer resumes it.
  child_.proceed();
}

void LaunchedProgram::fail_to_start(WaitStatus end) {
  check_exec();
  fail("{} {} before it began; try again", name_, describe_wait_status(end.raw()));
}

std::optional<int> LaunchedProgram::collect(int patience_ms) {
  child_.wait(patience_ms * kMillisecond);
  return child_.wait_status();
}

}  // namespace pmp
