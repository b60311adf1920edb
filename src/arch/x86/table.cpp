#include <elf.h>

#include "arch/arch.h"
#include "arch/generic_syscalls.h"
#include "arch/x86/syscall_names.h"
#include "base/text.h"

namespace pmp {
namespace {

constexpr BreakpointTable kInt3{
    .instruction = "\xcc", .write_unit = 1, .pc_advance = 1, .signal_code = BreakpointTable::kFromKernel};

}  // namespace

const Arch& arch_x86_64() {
  static const Arch arch{
      .name = "x86_64",
      .elf_machine = EM_X86_64,
      .word_size = 8,
      .stub = {.architectures = "i386:x86-64 x86_64",
               .usual_registers =
                   "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip eflags:4 segments:24 "
                   "x87:112 xmm:256 mxcsr:4 orig_rax"},
      .register_names = {.general = split("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15", ' '),
                         .pc = "rip/pc",
                         .syscall_entry = "orig_rax"},
      .sp = 7,
      .dwarf_pc = 16,
      .frame_pointers = {6},
      .callee_saved = bit(3) | bit(6) | bits(12, 15),
      .red_zone = 128,
      .frame_record = FrameRecord{.caller_sp = 2, .return_address = 1, .caller_fp = 0},
      .ptrace_registers = "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp",
      .signal_registers = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip",
      .signal_frames = {{15, 0x28}},
      .syscalls = {.names = {kAmd64Syscalls, kNewerSyscalls}, .exit = 60, .instruction = "\x0f\x05"},
      .syscall_number = 0,
      .syscall_result = 0,
      .syscall_arguments = {5, 4, 1, 10, 8, 9},
      .reissue = Reissue::restart_code,
      .breakpoint = kInt3,
      .go = {.goroutine = 14, .saved_sp = 12},
  };
  return arch;
}

const Arch& arch_i386() {
  static const Arch arch{
      .name = "i386",
      .elf_machine = EM_386,
      .word_size = 4,
      .stub = {.architectures = "i386",
               .usual_registers =
                   "eax ecx edx ebx esp ebp esi edi eip eflags segments:24 x87:112 xmm:128 mxcsr orig_eax"},
      .register_names = {.general = split("eax ecx edx ebx esp ebp esi edi", ' '),
                         .pc = "eip/pc",
                         .syscall_entry = "orig_eax"},
      .sp = 4,
      .dwarf_pc = 8,
      .frame_pointers = {5},
      .callee_saved = bit(3) | bits(5, 7),
      .frame_record = FrameRecord{.caller_sp = 2, .return_address = 1, .caller_fp = 0},
      .ptrace_registers = "ebx ecx edx esi edi ebp eax ds es fs gs orig_eax eip cs eflags esp",
      .signal_registers = "gs fs es ds edi esi ebp esp ebx edx ecx eax trapno err eip",
      .signal_frames = {{119, 0}, {173, 160}},
      .syscalls = {.names = {kI386Syscalls, kTime64Syscalls, kNewerSyscalls}, .exit = 1, .instruction = "\xcd\x80"},
      .syscall_number = 0,
      .syscall_result = 0,
      .syscall_arguments = {3, 1, 2, 6, 7, 5},
      .reissue = Reissue::restart_code,
      .breakpoint = kInt3,
  };
  return arch;
}

}  // namespace pmp
