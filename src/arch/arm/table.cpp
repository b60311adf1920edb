#include <elf.h>

#include "arch/arch.h"
#include "arch/arm/syscall_names.h"
#include "arch/generic_syscalls.h"
#include "base/text.h"

namespace pmp {

const Arch& arch_armhf() {
  static const Arch arch{
      .name = "armhf",
      .elf_machine = EM_ARM,
      .word_size = 4,
      // gdbserver describes no registers on a CPU without VFP. Its reply has room for those of the FPA.
      .stub = {.architectures = "arm",
               .usual_registers = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc f0:12 f1:12 f2:12 f3:12 f4:12 "
                                  "f5:12 f6:12 f7:12 fps cpsr"},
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
      .syscalls = {.names = {kArmSyscalls, kTime64Syscalls, kNewerSyscalls,
                             "983041:breakpoint cacheflush usr26 usr32 set_tls get_tls"},
                   .exit = 1,
                   .instruction = {"\x00\x00\x00\xef", 4},
                   .thumb_instruction = {"\x00\xdf", 2},
                   .ignored_pc_bit = 1,
                   .unsure_numbers = {0}},
      .syscall_number = 7,
      .syscall_result = 0,
      .syscall_arguments = {0, 1, 2, 3, 4, 5},
      .reissue = Reissue::rewind,
      // These are undefined instructions, which the kernel reads again to tell them from others.
      .breakpoint = {.instruction = "\xf0\x01\xf0\xe7", .thumb_instruction = "\x01\xde", .may_raise_sigill = true},
      .kernel_helpers = "[vectors]",
      .go = {.goroutine = 10, .saved_sp = 4, .saved_sp_in_vdso_call = 5},
  };
  return arch;
}

}  // namespace pmp
