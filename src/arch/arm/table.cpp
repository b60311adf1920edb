#include <elf.h>

#include "arch/arch.h"
#include "base/text.h"

namespace pmp {

const Arch& arch_armhf() {
  static const Arch arch{
      .name = "armhf",
      .elf_machine = EM_ARM,
      .word_size = 4,
      .stub = {.architectures = "arm"},
      .register_names = {.general = split("r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp/r13 lr/r14", ' '),
                         .pc = "pc/r15",
                         .status = "cpsr",
                         .syscall_entry = "orig_r0"},
      .sp = 13,
      .link = 14,
      .frame_pointers = {7, 11},
      .callee_saved = bits(4, 11),
      .mode_bit = 1,
      .thumb_status_bit = 1U << 5,
      .frame_record = std::nullopt,  // GCC and clang lay frames out differently.
      .eh_frame_is_usual = false,
      .uses_exidx = true,
      .ptrace_registers = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc cpsr orig_r0",
      .signal_registers = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc cpsr",
      .signal_frames = {{119, 0x20}, {173, 0xa0}},
      .syscalls =
          {
              // restart_syscall pause wait4 select flock nanosleep poll rt_sigsuspend futex clock_nanosleep waitid
              // msgrcv pselect6 ppoll, and four of them again with 64-bit times
              .restarting = {0, 29, 114, 142, 143, 162, 168, 179, 240, 265, 280, 302, 335, 336, 407, 413, 414, 422},
              // read write readv writev rt_sigtimedwait io_getevents epoll_wait accept send sendto recv recvfrom
              // sendmsg recvmsg semop semtimedop epoll_pwait recvmmsg accept4, two with 64-bit times, epoll_pwait2
              .reissuable = {3,   4,   145, 146, 177, 245, 252, 285, 289, 290, 291,
                             292, 296, 297, 298, 312, 346, 365, 366, 420, 421, 441},
              .writing = {4, 289, 290},
              .gathering = {146, 296},
              .read = 3,
              .exit = 1,
          },
      .syscall_number = 7,
      .syscall_result = 0,
      .syscall_arguments = {0, 1, 2},
      .reissue = Reissue::rewind,
      // These are undefined instructions, which the kernel reads again to tell them from others.
      .breakpoint = {.instruction = "\xf0\x01\xf0\xe7", .thumb_instruction = "\x01\xde", .may_raise_sigill = true},
  };
  return arch;
}

}  // namespace pmp
