#pragma once

#include <string_view>

#include "linux/syscalls.h"

// After a stop, the kernel resumes some sleeps by making the thread call restart_syscall. A seccomp filter that lists
// only the calls in the program's source kills it for that. It is the only call that a stop adds to the program's own.

namespace pmp {

/// Whether a thread may have a filter that forbids restart_syscall, by the text of its /proc/PID/status. Strict mode
/// allows no call that goes on in that way.
///
/// `tracer_status` is that of pmp or gdbserver. Filters that the thread shares with it are a container's or a service
/// manager's, and those allow the call. They are recognised by their number, which Linux shows since 5.9.
bool may_forbid_restart(std::string_view status, std::string_view tracer_status = {});

/// Whether a stop would make this sleeper call restart_syscall for the first time. True for a call that is unknown.
bool would_call_restart_syscall(const Arch& arch, const Sleep& sleep, std::string_view wait_channel = {});

/// Whether a stop that leaves the registers as they are could kill the process. `sleep` is nothing for a running
/// thread, which may have begun any sleep by the time that the stop arrives.
bool stop_may_be_fatal(const Arch& arch, const std::optional<Sleep>& sleep, std::string_view status,
                       std::string_view tracer_status = {});

}  // namespace pmp
