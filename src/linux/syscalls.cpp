#include "linux/syscalls.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "base/text.h"
#include "linux/syscall_effects.h"

namespace pmp {
namespace {

using Form = Syscall::Form;

/// A CPU's calls by their numbers. It lives as long as pmp.
const std::map<int64_t, Syscall>& index_of(const Arch& arch) {
  struct Index {
    std::once_flag built;
    std::map<int64_t, Syscall> calls;
  };
  static std::vector<Index> indexes(all_archs().size());
  Index& index = indexes.at(static_cast<size_t>(std::ranges::find(all_archs(), &arch) - all_archs().begin()));
  std::call_once(index.built, [&] {
    for (const std::string_view part : arch.syscalls.names) {
      int64_t number = 0;
      for (std::string_view name : split(part, ' ')) {
        if (const auto [given, rest] = cut(name, ':'); !rest.empty()) {
          number = parse_integer<int64_t>(given).value_or(0);
          name = rest;
        }
        index.calls[arch.syscalls.first_number + number++] = syscall_named(name);
      }
    }
  });
  return index.calls;
}

/// The call that socketcall or ipc stands for, from linux/net.h and linux/ipc.h.
std::string_view selected_call(Form form, uint64_t selector) {
  constexpr auto kSocketCalls = std::to_array<std::string_view>(
      {"",           "socket",  "bind",    "connect",  "listen",   "accept",   "getsockname", "getpeername",
       "socketpair", "send",    "recv",    "sendto",   "recvfrom", "shutdown", "setsockopt",  "getsockopt",
       "sendmsg",    "recvmsg", "accept4", "recvmmsg", "sendmmsg"});
  constexpr auto kIpcCalls = std::to_array<std::string_view>(
      {"",       "semop",  "semget", "semctl", "semtimedop", "", "", "", "",      "",      "",       "msgsnd", "msgrcv",
       "msgget", "msgctl", "",       "",       "",           "", "", "", "shmat", "shmdt", "shmget", "shmctl"});
  if (form == Form::socketcall) return selector < kSocketCalls.size() ? kSocketCalls[selector] : "";
  selector &= 0xffff;  // The rest is a version.
  return form == Form::ipc && selector < kIpcCalls.size() ? kIpcCalls[selector] : "";
}

Syscall syscall_of_wait_channel(std::string_view channel) {
  struct Known {
    std::string_view function;
    Syscall call;
  };
  constexpr auto kKnown = std::to_array<Known>({
      {"futex_wait", {"futex", StopEffect::restart_syscall}},
      {"hrtimer_nanosleep", {"nanosleep", StopEffect::restart_syscall}},
      {"do_nanosleep", {"nanosleep", StopEffect::restart_syscall}},
      {"poll_schedule_timeout", {"poll", StopEffect::restart_syscall}},  // Or select.
      {"do_sys_poll", {"poll", StopEffect::restart_syscall}},
      {"do_select", {"select", StopEffect::restart}},
      {"do_wait", {"wait4", StopEffect::restart}},
      {"sigsuspend", {"rt_sigsuspend", StopEffect::restart}},
      {"sys_pause", {"pause", StopEffect::restart}},
      {"pipe_read", {"read", StopEffect::restart}},
      {"eventfd_read", {"read", StopEffect::restart}},
      {"timerfd_read", {"read", StopEffect::restart}},
      {"do_epoll_wait", {"epoll_wait", StopEffect::eintr}},
      {"ep_poll", {"epoll_wait", StopEffect::eintr}},
      {"do_sigtimedwait", {"rt_sigtimedwait", StopEffect::eintr}},
      {"pipe_write", {"write", StopEffect::short_count, Form::write}},
  });
  // Compilers add suffixes such as ".constprop.0". Of these names, only the futex's has changed between kernels.
  channel = cut(trim(channel), '.').first;
  if (channel.starts_with("futex_wait")) channel = "futex_wait";
  const auto* const known = std::ranges::find(kKnown, channel, &Known::function);
  return known == kKnown.end() ? Syscall() : known->call;
}

// From linux/futex.h.
constexpr uint64_t kFutexCommand = 0x7f;
constexpr uint64_t kFutexWait = 0;
constexpr uint64_t kFutexWaitBitset = 9;

}  // namespace

FileKind file_kind_of_link(std::string_view link) {
  if (link.starts_with("pipe:")) return FileKind::pipe;
  if (link.starts_with("socket:")) return FileKind::socket;
  if (link == "anon_inode:[eventfd]" || link == "anon_inode:[timerfd]" || link == "anon_inode:[signalfd]" ||
      link == "anon_inode:inotify")
    return FileKind::event;
  if (link == "/dev/zero" || link == "/dev/full" || link == "/dev/random" || link == "/dev/urandom")
    return FileKind::endless;
  return FileKind::unknown;
}

bool Syscall::writes() const {
  return form == Form::write || form == Form::writev || form == Form::send || form == Form::sendmsg ||
         form == Form::sendmmsg || form == Form::sendfile || form == Form::splice;
}

StopEffect Syscall::effect_with(const SyscallArguments& arguments, FileKind file) const {
  constexpr uint64_t kAbsoluteTime = 1;   // TIMER_ABSTIME
  constexpr uint64_t kWaitAll = 0x100;    // MSG_WAITALL
  constexpr uint64_t kWholeRandom = 256;  // See getrandom(2).
  constexpr uint64_t kPipeBuffer = 4096;  // PIPE_BUF
  switch (form) {
    case Form::futex: {
      const uint64_t command = arguments[1] & kFutexCommand;
      const bool timed = (command == kFutexWait || command == kFutexWaitBitset) && arguments[3] != 0;
      return timed ? effect : StopEffect::restart;
    }
    case Form::clock_nanosleep: return (arguments[1] & kAbsoluteTime) != 0 ? StopEffect::restart : effect;
    case Form::read:
    case Form::readv:
      if (file == FileKind::regular) return StopEffect::none;
      if (file == FileKind::pipe || file == FileKind::event) return StopEffect::restart;
      if (file == FileKind::socket) return StopEffect::eintr;
      // A terminal's or a driver's read may keep a timeout of its own, which would start again.
      return file == FileKind::endless ? effect : StopEffect::unknown;
    case Form::write:
      if (file == FileKind::event || (file == FileKind::pipe && arguments[2] <= kPipeBuffer))
        return StopEffect::restart;
      [[fallthrough]];
    case Form::writev: return file == FileKind::regular ? StopEffect::none : effect;
    case Form::recv: return (arguments[3] & kWaitAll) != 0 ? effect : StopEffect::eintr;
    case Form::recvmsg: return (arguments[2] & kWaitAll) != 0 ? effect : StopEffect::eintr;
    case Form::getrandom: return arguments[1] > kWholeRandom ? effect : StopEffect::restart;
    case Form::io_getevents: return arguments[1] > 1 ? effect : StopEffect::eintr;
    default: return effect;
  }
}

bool Syscall::keeps_its_deadline(const SyscallArguments& arguments) const {
  if (form == Form::poll) return static_cast<int32_t>(arguments[2]) < 0;
  return (form == Form::futex && (arguments[1] & kFutexCommand) == kFutexWaitBitset) || name == "futex_wait";
}

Syscall syscall_named(std::string_view name) {
  static const std::map<std::string_view, Syscall> calls = [] {
    std::map<std::string_view, Syscall> all;
    for (const auto& [effect, form, names] : syscall_effects::kGroups) {
      for (const std::string_view each : split(names, ' ')) all[each] = {each, effect, form};
    }
    return all;
  }();
  const auto found = calls.find(name);
  return found == calls.end() ? Syscall{name} : found->second;
}

Syscall syscall_numbered(const Arch& arch, int64_t number) {
  const auto& calls = index_of(arch);
  const auto found = calls.find(number);
  return found == calls.end() ? Syscall() : found->second;
}

Syscall syscall_numbered(const Arch& arch, int64_t number, uint64_t first_argument) {
  const Syscall call = syscall_numbered(arch, number);
  const std::string_view selected = selected_call(call.form, first_argument);
  return selected.empty() ? call : syscall_named(selected);
}

int64_t syscall_number(const Arch& arch, std::string_view name) {
  for (const auto& [number, call] : index_of(arch)) {
    if (call.name == name) return number;
  }
  return -1;
}

bool hides_its_call(const Arch& arch, const Sleep& sleep) {
  return std::ranges::count(arch.syscalls.unsure_numbers, sleep.syscall) != 0;
}

Syscall syscall_of(const Arch& arch, const Sleep& sleep, std::string_view wait_channel) {
  if (hides_its_call(arch, sleep)) return syscall_of_wait_channel(wait_channel);
  return syscall_numbered(arch, sleep.syscall, sleep.arguments[0]);
}

}  // namespace pmp
