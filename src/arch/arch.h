#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/instruction.h"
#include "arch/registers.h"

namespace pmp {

/// Where the kernel keeps the interrupted registers while a signal handler runs.
struct SignalFrame {
  uint32_t sigreturn;  ///< The system call that ends this kind of frame.
  uint32_t offset;     ///< Of the registers, from the stack pointer at that call.
};

/// Linux system call numbers, by what a stop does to a thread that sleeps in them. See signal(7).
struct SyscallTable {
  std::vector<uint32_t> restarting;  ///< Go on unseen, with the time that was left.
  std::vector<uint32_t> reissuable;  ///< Can fail with EINTR having done nothing, so may be issued again.
  std::vector<uint32_t> writing;     ///< Can return after a part of the bytes: (fd, buffer, count).
  std::vector<uint32_t> gathering;   ///< Likewise, with the bytes in a vector.
  uint32_t read;
  uint32_t exit;
};

/// How a call that failed with EINTR because of a stop is issued again.
enum class Reissue : uint8_t {
  impossible,    ///< The first argument is overwritten, and the kernel does not show it.
  restart_code,  ///< The kernel decides on a restart after the stop, by the result register.
  rewind,        ///< The kernel has decided already: put back the pc and the first argument.
};

/// All that pmp knows about a CPU. To add one: fill in a table, write its decoder, and list it in all_archs().
struct Arch {
  std::string_view name;
  uint16_t elf_machine;
  uint8_t word_size;
  std::string_view gdb_names;  ///< What <architecture> can start with in a target description.

  std::string_view register_names;  ///< In DWARF order, as a target description spells them.
  Reg sp;
  Reg link = kNoRegister;
  std::vector<Reg> frame_pointers;
  RegisterSet callee_saved;
  uint32_t red_zone = 0;  ///< Bytes below the stack pointer at which unwind tables may still point.
  uint32_t thumb_status_bit = 0;

  std::string_view ptrace_registers;  ///< NT_PRSTATUS.
  std::string_view signal_registers;
  std::vector<SignalFrame> signal_frames;

  SyscallTable syscalls;
  Reg syscall_number;
  Reg syscall_result;
  std::vector<Reg> syscall_arguments;  ///< The first three.
  Reissue reissue = Reissue::impossible;

  std::unique_ptr<Decoder> (*make_decoder)();
  uint8_t instruction_alignment;
  std::vector<uint8_t> call_sizes;
  /// Adds where the bytes in `code` would call to, if they were instructions. Fast, and sometimes wrong.
  void (*find_call_targets)(ByteView code, uint64_t address, std::vector<uint64_t>& targets);

  /// Its calls push the return address, where the others put it in the link register.
  bool is_x86() const { return link == kNoRegister; }
  /// The bytes that a call puts on the stack.
  int64_t pushed_by_call() const { return is_x86() ? word_size : 0; }
  bool is_cortex_m() const { return name == "cortex-m"; }
  bool is_riscv() const { return name.starts_with("riscv"); }
  bool has_thumb() const { return thumb_status_bit != 0; }
  uint64_t word_mask() const { return word_size == 8 ? ~uint64_t{0} : 0xffffffffU; }
  int64_t to_signed(uint64_t word) const { return sign_extend(word, word_size * 8U); }
  /// The address of the first byte of code at a pointer that may have the Thumb bit.
  uint64_t untagged(uint64_t pointer) const { return has_thumb() ? pointer & ~uint64_t{1} : pointer; }
  Reg register_named(std::string_view wanted) const;
};

const Arch& arch_x86_64();
const Arch& arch_i386();
const Arch& arch_armhf();
const Arch& arch_aarch64();
const Arch& arch_riscv64();
const Arch& arch_riscv32();
const Arch& arch_cortex_m();
const std::vector<const Arch*>& all_archs();

/// "x86_64, i386, ...".
std::string arch_names();

// These give null for a CPU that pmp does not know.
const Arch* arch_named(std::string_view name);
const Arch* arch_for_gdb(std::string_view architecture);
/// By the first bytes of an ELF file, which do not tell cortex-m from armhf.
const Arch* arch_for_elf(ByteView header);

}  // namespace pmp
