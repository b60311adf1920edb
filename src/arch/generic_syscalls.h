#pragma once

#include "arch/linux_abi.h"

namespace pmp {

/// The numbers of asm-generic/unistd.h, which AArch64 and RISC-V share.
inline SyscallTable generic_syscalls() {
  return {
      // flock pselect6 ppoll waitid futex nanosleep clock_nanosleep restart_syscall rt_sigsuspend mq_timedreceive
      // msgrcv wait4
      .restarting = {32, 72, 73, 95, 98, 101, 115, 128, 133, 183, 188, 260},
      // io_getevents epoll_pwait read write readv writev rt_sigtimedwait semtimedop semop accept sendto recvfrom
      // sendmsg recvmsg accept4 recvmmsg epoll_pwait2
      .reissuable = {4, 22, 63, 64, 65, 66, 137, 192, 193, 202, 206, 207, 211, 212, 242, 243, 441},
      .writing = {64, 206},
      .gathering = {66, 211},
      .read = 63,
      .exit = 93,
  };
}

}  // namespace pmp
