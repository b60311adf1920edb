#include <elf.h>

#include "arch/arch.h"
#include "arch/generic_syscalls.h"
#include "base/text.h"

namespace pmp {

const Arch& arch_aarch64() {
  constexpr std::string_view kRegisters =
      "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 "
      "x29 x30 sp pc";
  static const Arch arch{
      .name = "aarch64",
      .elf_machine = EM_AARCH64,
      .word_size = 8,
      .stub = {.architectures = "aarch64", .usual_registers = kRegisters},
      .register_names = {.general = split(kRegisters.substr(0, kRegisters.rfind(' ')), ' '), .status = "cpsr"},
      .sp = 31,
      .link = 30,
      .frame_pointers = {29},
      .callee_saved = bits(19, 29),
      .frame_record = FrameRecord{.caller_sp = 2, .return_address = 1, .caller_fp = 0},
      .return_address_depth = 32,  // It is at the bottom of the frame.
      .signs_return_addresses = true,
      .ptrace_registers = kRegisters,
      .signal_registers = kRegisters,
      .signal_frames = {{139, 0x138}},
      .syscalls = {.names = {kGenericSyscalls, kNewerSyscalls},
                   .exit = 93,
                   .instruction = {"\x01\x00\x00\xd4", 4},
                   .ignored_pc_bit = uint64_t{1}
                                     << 56,  // Linux has the CPU ignore the top byte of a program's addresses.
                   .number_register_set = NT_ARM_SYSTEM_CALL},
      .syscall_number = 8,
      .syscall_result = 0,
      .syscall_arguments = {0, 1, 2, 3, 4, 5},
      .breakpoint = {.instruction = {"\x00\x00\x20\xd4", 4}},  // brk #0
      .go = {.goroutine = 28, .saved_sp = 20},
  };
  return arch;
}

}  // namespace pmp
