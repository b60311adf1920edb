#include "capture/gdbserver/sigint_guard.h"

#include "base/text.h"
#include "linux/proc_text.h"
#include "linux/signals.h"
#include "rsp/client/process_list.h"

namespace pmp {
namespace {

bool blocks_sigint(std::string_view status) {
  // SIGINT has the same number on all CPUs.
  return has_signal({}, signal_set(status, "SigBlk"), gdb_signal::kInterrupt);
}

[[noreturn]] void refuse_sigint(std::string_view problem, std::string_view cure) {
  fail(
      "this stub can interrupt only with a SIGINT to the process's group, and {}; use gdbserver's non-stop mode "
      "(--stop auto), or {}",
      problem, cure);
}

}  // namespace

SigintGuard::SigintGuard(RemoteProcess& process) : process_(process), session_(process.session()) {
  const int pid = session_.pid();
  const auto stat = TaskStat::parse(session_.files().read_now(fmt::format("/proc/{}/stat", pid)));
  if (stat && stat->group != pid) {
    refuse_sigint("the process does not lead its group, so it would not stop", "start the program with setsid");
  }
  session_.files().open(fmt::format("/proc/{0}/task/{0}/children", pid), [this](int fd) { children_fd_ = fd; });
  session_.files().open(fmt::format("/proc/{}/status", pid), [this](int fd) { status_fd_ = fd; });
  session_.link().wait_for_replies();
  check_group();
  request();
  session_.link().wait_for_replies();
  check();
}

void SigintGuard::request() {
  constexpr size_t kEnough = 4096;
  session_.files().read(children_fd_, 0, kEnough, [this](const auto& text) { children_ = text.value_or(""); });
  session_.files().read(status_fd_, 0, kEnough, [this](const auto& text) { status_ = text.value_or(""); });
}

void SigintGuard::check() {
  if (children_ != std::exchange(checked_children_, children_)) check_group();
  if (!blocks_sigint(status_)) return;
  for (const auto& [tid, thread] : process_.threads()) {
    const Bytes status = session_.files().read_now(fmt::format("/proc/{}/status", tid));
    if (!status.empty() && !blocks_sigint(status)) return;
  }
  refuse_sigint("every thread blocks SIGINT, as those do that wait for it and then exit",
                "run pmp attach on the target");
}

void SigintGuard::check_group() {
  std::vector<int> others = processes_in_group(session_.stub(), session_.pid());
  if (others.empty()) {
    for (const std::string_view child : split(children_, ' ')) others.push_back(parse_integer<int>(child).value_or(0));
  }
  for (const int pid : others) {
    if (pid == session_.pid()) continue;
    refuse_sigint(fmt::format("that would kill process {}, which is in it too", pid), "give that a group of its own");
  }
}

}  // namespace pmp
