#include "linux/seccomp.h"

namespace pmp {

bool may_forbid_restart(std::string_view status, std::string_view tracer_status) {
  constexpr std::string_view kFilterMode = "2";
  if (proc_field(status, "Seccomp") != kFilterMode) return false;
  const auto is_shared = [&](std::string_view field) {
    return !proc_field(status, field).empty() && proc_field(status, field) == proc_field(tracer_status, field);
  };
  // The other two tell a tracer in a container from a program outside it that has one filter of its own.
  return !(is_shared("Seccomp_filters") && is_shared("NoNewPrivs") && is_shared("CapBnd"));
}

bool would_call_restart_syscall(const Arch& arch, const Sleep& sleep, std::string_view wait_channel) {
  if (sleep.syscall < 0) return false;
  const Syscall call = syscall_of(arch, sleep, wait_channel);
  if (call.name == "restart_syscall") return false;
  return call.name.empty() || call.effect_with(sleep.arguments) == StopEffect::restart_syscall;
}

bool stop_may_be_fatal(const Arch& arch, const std::optional<Sleep>& sleep, std::string_view status,
                       std::string_view tracer_status) {
  return may_forbid_restart(status, tracer_status) && (!sleep || would_call_restart_syscall(arch, *sleep));
}

}  // namespace pmp
