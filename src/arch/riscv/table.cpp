#include <elf.h>

#include "arch/arch.h"
#include "arch/generic_syscalls.h"
#include "arch/riscv/saved_registers.h"
#include "arch/riscv/table.h"
#include "base/text.h"

namespace pmp {

const Arch& arch_riscv64() {
  constexpr std::string_view kSaved =
      "pc ra sp gp tp t0 t1 t2 fp s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6";
  constexpr std::string_view kNames =
      "mepc ra/x1 sp/x2 gp/x3 tp/x4 t0/x5 t1/x6 t2/x7 fp/s0/x8 s1/x9 a0/x10 a1/x11 a2/x12 a3/x13 "
      "a4/x14 a5/x15 a6/x16 a7/x17 s2/x18 s3/x19 s4/x20 s5/x21 s6/x22 s7/x23 s8/x24 s9/x25 s10/x26 "
      "s11/x27 t3/x28 t4/x29 t5/x30 t6/x31";
  constexpr std::string_view kUsual =
      "zero ra sp gp tp t0 t1 t2 fp s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6 pc";
  static const Arch arch{
      .name = "riscv64",
      .elf_machine = EM_RISCV,
      .word_size = 8,
      .stub = {.architectures = "riscv:rv64 riscv64", .family = "riscv", .usual_registers = kUsual},
      .register_names = {.general = split(kNames, ' ')},
      .sp = 2,
      .link = 1,
      .trap_pc = kRiscvTrapPc,
      .frame_pointers = {8},
      .callee_saved = bit(kRiscvTrapPc) | bits(8, 9) | bits(18, 27),
      .frame_record = FrameRecord{.caller_sp = 0, .return_address = -1, .caller_fp = -2},
      .eh_frame_is_usual = false,
      .ptrace_registers = kSaved,
      .signal_registers = kSaved,
      .signal_frames = {{139, 0x130}},
      .syscalls = {.names = {kGenericSyscalls, "258:riscv_hwprobe riscv_flush_icache", kNewerSyscalls},
                   .exit = 93,
                   .instruction = {"\x73\x00\x00\x00", 4},
                   .ignored_pc_bit = 1},
      .syscall_number = 17,
      .syscall_result = 10,
      .syscall_arguments = {10, 11, 12, 13, 14, 15},
      .bare_metal = {.system_registers = {kRiscvTrapPc}, .saved_registers = saved_riscv_registers},
  };
  return arch;
}

const Arch& arch_riscv32() {
  static const Arch arch = [] {
    Arch table = arch_riscv64();
    table.name = "riscv32";
    table.word_size = 4;
    table.stub.architectures = "riscv:rv32 riscv32";
    table.signal_frames.clear();  // It is known only on bare metal.
    return table;
  }();
  return arch;
}

}  // namespace pmp
