#include "ptrace/launched_program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "base/file.h"

namespace pmp {

LaunchedProgram::LaunchedProgram(const std::vector<std::string>& command, Options options) : keep_(options.keep) {
  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // The pipe closes when the exec has succeeded, and otherwise carries the reason.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot start {}: {}", command[0], errno_text(errno));
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  pid_ = fork();
  if (pid_ < 0) fail("cannot start {}: {}; end some processes and try again", command[0], errno_text(errno));
  if (pid_ == 0) {
    if (options.divert_output) dup2(STDERR_FILENO, STDOUT_FILENO);
    if (keep_) setsid();  // Out of the reach of Ctrl-C.
    execvp(arguments[0], arguments.data());
    const auto code = static_cast<char>(errno);
    writer.write_all({&code, 1});
    _exit(127);
  }
  writer = Fd();
  const Bytes code = reader.read_rest(1).value_or("");
  if (code.empty()) return;
  waitpid(pid_, nullptr, 0);
  const char* cure = "check the name, and write ./NAME for a program in this directory";
  if (code[0] == EACCES) cure = "check that it is a program, and make it executable with chmod +x";
  if (code[0] == ENOEXEC) cure = "if it is for another CPU, run it there under gdbserver and use pmp remote";
  fail("cannot run {}: {}; {}", command[0], errno_text(code[0]), cure);
}

std::optional<int> LaunchedProgram::collect(int patience_ms) {
  for (int waited = 0; !gone_; ++waited) {
    int status = 0;
    const int result = waitpid(pid_, &status, WNOHANG);
    gone_ = result < 0 || (result > 0 && !WIFSTOPPED(status));
    if (gone_ && result > 0) return status;
    if (waited == patience_ms) break;
    usleep(1000);
  }
  return std::nullopt;
}

LaunchedProgram::~LaunchedProgram() {
  constexpr int kGraceMs = 2000;
  for (const int signal : {SIGTERM, SIGKILL}) {
    collect(0);
    if (gone_ || keep_) return;
    kill(pid_, signal);
    collect(kGraceMs);
  }
}

}  // namespace pmp
