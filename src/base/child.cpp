#include "base/child.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/error.h"

namespace pmp {
namespace {

/// As a shell exits when it can't run a command.
constexpr int kNotRun = 127;

int fork_or_fail(const std::string& name) {
  const int pid = fork();
  if (pid < 0) fail("cannot start {}: {}; end some processes and try again", name, errno_text(errno));
  return pid;
}

/// Runs between fork and exec, where other threads' locks may be held for ever. So it must not allocate.
void apply_setup(const Child::Setup& setup) {
  for (const auto& [from, to] : {std::pair(setup.input, STDIN_FILENO), std::pair(setup.output, STDOUT_FILENO),
                                 std::pair(setup.errors, STDERR_FILENO)}) {
    // dup2 clears close-on-exec only if the two differ, and they are the same if pmp began with that stream closed.
    if (from >= 0 && dup2(from, to) == from) fcntl(to, F_SETFD, 0);
  }
  if (setup.own_session) setsid();
  if (!setup.default_signals) return;
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const Setup& setup) {
  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot start {}: {}; close some files", command.at(0), errno_text(errno));
  channel_ = Fd(ends[0]);
  const Fd to_parent(ends[1]);
  pid_ = fork_or_fail(command.at(0));
  if (pid_ != 0) return;

  channel_ = Fd();
  apply_setup(setup);
  char byte = 0;
  if (setup.paused && TEMP_FAILURE_RETRY(read(to_parent.get(), &byte, 1)) != 1) _exit(kNotRun);
  execvp(arguments[0], arguments.data());
  byte = static_cast<char>(errno);
  to_parent.write_all({&byte, 1});
  _exit(kNotRun);
}

Child::Child(const std::function<void()>& work, const std::string& name) : pid_(fork_or_fail(name)) {
  if (pid_ != 0) return;
  // An exception must not take the copy back into its parent's code.
  try {
    work();
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

void Child::proceed() { send(channel_.get(), "!", 1, MSG_NOSIGNAL); }

int Child::exec_error() {
  const Bytes code = std::exchange(channel_, Fd()).read_rest(1).value_or("");
  if (code.empty()) return 0;
  wait(kUsualGrace);
  return static_cast<unsigned char>(code[0]);
}

bool Child::wait(Nanos patience) {
  for (const Nanos deadline = now() + patience; !ended_; usleep(kMillisecond / kMicrosecond)) {
    int status = 0;
    const int result = waitpid(pid_, &status, WNOHANG);
    // While a thread of pmp's traces the child, its stops are reported here too.
    if (result > 0 && !WIFSTOPPED(status)) wait_status_ = status;
    ended_ = result < 0 || wait_status_;
    if (ended_ || now() >= deadline) break;
  }
  return ended_;
}

void Child::end(Nanos grace, const std::function<void(int signal)>& before_signal) {
  channel_ = Fd();  // A child that is still paused exits.
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (wait(0) || left_running_) return;
    if (before_signal) before_signal(signal);
    signal_and_wait(signal, grace);
  }
}

void Child::kill() { signal_and_wait(SIGKILL, kUsualGrace); }

void Child::signal_and_wait(int signal, Nanos patience) {
  // Once it has been collected, its id may be another process's.
  if (wait(0)) return;
  ::kill(pid_, signal);
  wait(patience);
}

}  // namespace pmp
