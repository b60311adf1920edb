#include "arch/mips/table.h"

#include <elf.h>

#include "arch/arch.h"
#include "arch/generic_syscalls.h"
#include "arch/mips/syscall_names.h"
#include "base/text.h"

namespace pmp {
namespace {

/// Old kernels restart a call at the instruction before `syscall`, so all C libraries load the number there.
std::optional<uint64_t> mips_call_number(const Arch& arch, const Registers& registers, const ReadMemory& read) {
  const Bytes code = read({registers.pc - 8, registers.pc});
  if (code.size() != 8 || !code.ends_with(arch.syscalls.instruction)) return std::nullopt;
  const MipsWord word{static_cast<uint32_t>(arch.load(ByteView(code).substr(0, 4)))};
  const auto value = [&](Reg reg) { return reg == 0 ? 0 : registers.value[reg]; };
  if (word.opcode() == mips_opcode::kSpecial) {
    const bool moves = word.function() == mips_function::kAdd || word.function() == mips_function::kOr;
    return moves && word.rd() == kMipsResult ? std::optional(value(word.rs()) + value(word.rt())) : std::nullopt;
  }
  if (word.rt() != kMipsResult) return std::nullopt;
  const uint64_t sum = offset_by(value(word.rs()), word.immediate());
  if (word.opcode() == mips_opcode::kAddImmediate || word.opcode() == mips_opcode::kOrImmediate) return sum;
  return word.opcode() == mips_opcode::kLoadWord ? std::optional(arch.load(read({sum, sum + 4}))) : std::nullopt;
}

}  // namespace

const Arch& arch_mipsel() {
  constexpr std::string_view kNames =
      "zero at/r1 v0/r2 v1/r3 a0/r4 a1/r5 a2/r6 a3/r7 t0/r8 t1/r9 t2/r10 t3/r11 t4/r12 t5/r13 t6/r14 t7/r15 s0/r16 "
      "s1/r17 s2/r18 s3/r19 s4/r20 s5/r21 s6/r22 s7/r23 t8/r24 t9/r25 k0/r26 k1/r27 gp/r28 sp/r29 s8/fp/r30 ra/r31";
  constexpr std::string_view kUsual =
      "zero at v0 v1 a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 k0 k1 gp sp s8 ra sr lo hi bad "
      "cause pc";
  // The kernel has 8 bytes for each register in both of these.
  constexpr std::string_view kTraced =
      "restart:8 at:8 v0:8 v1:8 a0:8 a1:8 a2:8 a3:8 t0:8 t1:8 t2:8 t3:8 t4:8 t5:8 t6:8 t7:8 s0:8 s1:8 s2:8 s3:8 s4:8 "
      "s5:8 s6:8 s7:8 t8:8 t9:8 k0:8 k1:8 gp:8 sp:8 s8:8 ra:8 lo:8 hi:8 pc:8";
  constexpr std::string_view kInSignal =
      "pc:8 zero:8 at:8 v0:8 v1:8 a0:8 a1:8 a2:8 a3:8 t0:8 t1:8 t2:8 t3:8 t4:8 t5:8 t6:8 t7:8 s0:8 s1:8 s2:8 s3:8 s4:8 "
      "s5:8 s6:8 s7:8 t8:8 t9:8 k0:8 k1:8 gp:8 sp:8 s8:8 ra:8";
  constexpr Reg kSavedFourthArgument = 26;
  static const Arch arch{
      .name = "mipsel",
      .elf_machine = EM_MIPS,
      .foreign_elf_flags = EF_MIPS_ABI2,
      .word_size = 4,
      .stub = {.family = "mips", .usual_registers = kUsual},
      .register_names = {.general = split(kNames, ' '), .syscall_entry = "restart"},
      .sp = kMipsSp,
      .link = kMipsLink,
      .link_is_undefined_by_default = true,
      .frame_pointers = {30},
      .callee_saved = bits(16, 23) | bit(30),
      .delay_slot = 4,
      .frame_record = std::nullopt,  // The frame pointer leads to the bottom of a frame, whose size only the code has.
      .eh_frame_is_usual = false,
      .ptrace_registers = kTraced,
      // NT_PRSTATUS leaves out what the kernel has saved to restart a call.
      .ptrace_requests = {.get = 12, .set = 13, .size = 38 * 8},
      .signal_registers = kInSignal,
      .signal_frames = {{4119, 0x20}, {4193, 0xb8}},
      .signals = {.names = "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM USR1 USR2 CHLD PWR "
                           "WINCH URG IO STOP TSTP CONT TTIN TTOU VTALRM PROF XCPU XFSZ",
                  .highest = 127,
                  .code_offset = 4},
      .syscalls = {.names = {kMipsSyscalls, kTime64Syscalls, kNewerSyscalls},
                   .first_number = 4000,
                   .exit = 4001,
                   .instruction = {"\x0c\x00\x00\x00", 4},
                   // Many kernels show the reader's own call, read or pread64, or else 0.
                   .unsure_numbers = {0, 4003, 4200},
                   .error_flag = 7,
                   .number_of_successful_call = mips_call_number,
                   .non_blocking_flag = 0x80},
      .syscall_number = kMipsResult,
      .syscall_result = kMipsResult,
      .syscall_arguments = {4, 5, 6, kSavedFourthArgument},
      .reissue = Reissue::restart_code,
  };
  return arch;
}

const Arch& arch_mips() {
  static const Arch arch = [] {
    Arch table = arch_mipsel();
    table.name = "mips";
    table.byte_order = ByteOrder::big;
    table.syscalls.instruction = {"\x00\x00\x00\x0c", 4};
    return table;
  }();
  return arch;
}

}  // namespace pmp
