#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "arch/arch.h"
#include "linux/proc_text.h"

// The system calls of each CPU, and what a stop does to each. A stop looks like a pending signal to the kernel, so it
// disturbs exactly those calls that check for one. See signal(7) and restart_syscall(2).

namespace pmp {

/// What a stop does to a thread that is inside a system call.
enum class StopEffect : uint8_t {
  none,             ///< The call runs to its end first.
  restart,          ///< The kernel issues it again, with the time that was left.
  restart_syscall,  ///< The kernel goes on with it through restart_syscall, which a seccomp filter may forbid.
  eintr,            ///< It fails with EINTR, having done nothing.
  short_count,      ///< It returns after a part of its work, or fails with EINTR before it has begun.
  unknown,          ///< To be taken as unsafe.
};

/// What a descriptor refers to, as far as that changes the effect of a stop.
enum class FileKind : uint8_t {
  unknown,  ///< Also terminals and other devices.
  regular,
  pipe,
  socket,
  event,    ///< eventfd, timerfd, signalfd and inotify.
  endless,  ///< /dev/zero, /dev/random and the like: a read has no effect but its result.
};

/// By the target of a link in /proc/PID/fd. A path does not tell a regular file from a FIFO, so it is never `regular`.
FileKind file_kind_of_link(std::string_view link);

using SyscallArguments = std::array<uint64_t, 6>;

struct Syscall {
  /// Which arguments bear on the effect. Each is named after a call that has them in those places.
  enum class Form : uint8_t {
    plain,
    poll,
    futex,
    clock_nanosleep,
    read,
    readv,
    write,
    writev,
    recv,
    recvmsg,
    recvmmsg,
    send,
    sendmsg,
    sendmmsg,
    sendfile,
    splice,
    getrandom,
    io_getevents,
    io_uring_enter,
    socketcall,  ///< The real call is chosen by the first argument, and its arguments are in memory.
    ipc,         ///< The real call is chosen by the first argument.
  };

  std::string_view name;                    ///< Empty for a number that pmp does not know.
  StopEffect effect = StopEffect::unknown;  ///< The worst that it can be, whatever the arguments.
  Form form = Form::plain;

  bool reads() const { return form == Form::read || form == Form::readv; }
  /// It hands bytes to a descriptor, and may block after some of them.
  bool writes() const;

  /// The effect with these arguments. `file` is the kind of the first one, if that is a descriptor.
  StopEffect effect_with(const SyscallArguments& arguments, FileKind file = FileKind::unknown) const;
  /// For StopEffect::restart_syscall: the call would end at the same time if it were issued anew, since it has no
  /// timeout or an absolute one.
  bool keeps_its_deadline(const SyscallArguments& arguments) const;
};

/// The first call for a CPU builds an index. Later ones allocate nothing.
Syscall syscall_numbered(const Arch& arch, int64_t number);
/// As above, but for i386's socketcall and ipc it gives the call that `first_argument` selects. The arguments of that
/// are not those in the registers.
Syscall syscall_numbered(const Arch& arch, int64_t number, uint64_t first_argument);
Syscall syscall_named(std::string_view name);
/// Negative if this CPU has no such call.
int64_t syscall_number(const Arch& arch, std::string_view name);

/// The call that a thread sleeps in. Before Linux 5.15, 32-bit ARM shows every call as number 0, and MIPS has a like
/// fault. Such a call is unknown, unless `wait_channel`, the content of /proc/PID/wchan, shows a kernel function that
/// only one kind of call sleeps in. The result then stands for that kind, and does not depend on arguments.
Syscall syscall_of(const Arch& arch, const Sleep& sleep, std::string_view wait_channel = {});
/// Whether that needs the wait channel.
bool hides_its_call(const Arch& arch, const Sleep& sleep);

}  // namespace pmp
