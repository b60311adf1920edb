#include "rsp/wire/stub_program.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "linux/proc_text.h"

namespace pmp {
namespace {

/// ssh would take a leading dash for an option, and hands these names to a shell if it has a ProxyCommand.
bool is_plain_name(std::string_view name) {
  return !name.empty() && name[0] != '-' && std::all_of(name.begin(), name.end(), [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("._-:%@", {&letter, 1});
  });
}

int number_in(std::string_view status, std::string_view field) {
  return parse_integer<int>(proc_field(status, field)).value_or(0);
}

Bytes status_of(int tid) { return read_file(fmt::format("/proc/{}/status", tid)).value_or(""); }

/// Whether `ancestor`, or a process below it, waits for a thread to take a SIGSTOP. That lasts as long as the thread is
/// in an uninterruptible sleep. With its tracer gone, the signal would stop the program for good.
bool waits_for_a_stop(int ancestor) {
  for (const int pid : numbered_entries("/proc")) {
    int tracer = number_in(status_of(pid), "TracerPid");
    while (tracer > 1 && tracer != ancestor) tracer = number_in(status_of(tracer), "PPid");
    if (tracer != ancestor) continue;
    for (const int tid : numbered_entries(fmt::format("/proc/{}/task", pid))) {
      if ((pending_signals(status_of(tid)) >> (SIGSTOP - 1) & 1) != 0) return true;
    }
  }
  return false;
}

}  // namespace

std::string ssh_command(const std::string& ssh, const std::string& address) {
  const auto [authority, path] = cut(std::string_view(address).substr(std::string_view("ssh://").size()), '/');
  const size_t at = authority.rfind('@');
  const std::string_view user = at == std::string_view::npos ? "" : authority.substr(0, at);
  const std::string_view place = authority.substr(at + 1);
  auto [host, port] = place.starts_with('[') ? cut(place.substr(1), ']') : cut(place, ':');
  if (place.starts_with('[') && port.starts_with(':')) port.remove_prefix(1);
  if (!is_plain_name(host) || (at != std::string_view::npos && (!is_plain_name(user) || contains(user, ":"))) ||
      (!port.empty() && parse_integer<uint16_t>(port).value_or(0) == 0)) {
    fail<UsageError>("'{}' is not an ssh address; write ssh://[USER@]HOST[:PORT][/PATH-OF-GDBSERVER]",
                     printable(address));
  }
  std::string command = "exec " + ssh + " -T -o ClearAllForwardings=yes -o ConnectTimeout=10";
  if (!user.empty()) command += " -l " + shell_quoted(user);
  if (!port.empty()) command += " -p " + shell_quoted(port);
  // With --once, gdbserver lets its process go and ends as soon as the connection closes, whatever has become of pmp.
  const std::string server = path.empty() ? "gdbserver" : shell_quoted("/" + std::string(path));
  return fmt::format("{} -- {} {}", command, shell_quoted(host), shell_quoted("exec " + server + " --once --multi -"));
}

StubProgram::StubProgram(const std::string& command, std::string name) : name_(std::move(name)) {
  if (trim(command).empty()) fail<UsageError>("give a command after '|', such as '| gdbserver --multi -'");
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot make a pipe: {}; close some files", errno_text(errno));
  }
  line_ = Fd(ends[0]);
  const Fd far_end(ends[1]);
  if (!name_.empty()) errors_ = Fd::in_memory("");

  // It stays in the terminal's foreground group, to ask for a password, but must outlive Ctrl-C, to carry the detach.
  shell_.emplace(
      std::vector<std::string>{"/bin/sh", "-c", "trap '' INT QUIT HUP TSTP; " + command},
      Child::Setup{.input = far_end.get(), .output = far_end.get(), .errors = errors_.get(), .default_signals = true});
  if (const int error = shell_->exec_error(); error != 0)
    fail("cannot start /bin/sh: {}; use an address that needs no command", errno_text(error));
}

StubProgram::~StubProgram() {
  if (shell_->wait(kSecond)) return;
  // It finds its input closed once the thread has stopped, and then lets the program go.
  if (waits_for_a_stop(shell_->pid())) {
    shell_->leave_running();
    return;
  }
  // The shell may have started the command as a child of its own.
  shell_->end(kSecond, [this](int signal) {
    if (!name_.empty() || !read_link(fmt::format("/proc/{}/exe", shell_->pid())).ends_with("sh")) return;
    const Bytes children = read_file(fmt::format("/proc/{0}/task/{0}/children", shell_->pid())).value_or("");
    for (const std::string_view child : split(children, ' ')) {
      if (const auto pid = parse_integer<int>(child); pid > 0) kill(*pid, signal);
    }
  });
}

std::string StubProgram::describe_end() {
  constexpr uint64_t kLastWords = 300;
  shell_->wait(kSecond);
  const std::optional<int> status = shell_->wait_status();
  const std::string how = status ? describe_wait_status(*status) : "closed the connection";
  const uint64_t size = errors_.size().value_or(0);
  const Bytes errors = errors_.read_at(size - std::min(size, kLastWords), kLastWords);
  const std::vector<std::string_view> lines = split(errors, '\n');
  const std::string words = lines.empty() ? "" : fmt::format(" after \"{}\"", printable(trim(lines.back())));
  return fmt::format("{} {}{}", name_.empty() ? "the command" : name_, how, words);
}

}  // namespace pmp
