#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/bare_metal.h"
#include "arch/cpus.h"
#include "arch/linux_abi.h"
#include "arch/registers.h"
#include "base/byte_order.h"

namespace pmp {

/// How debugger stubs speak of a CPU.
struct StubNames {
  std::string_view architectures;  ///< What <architecture> can start with in a target description.
  std::string_view family;         ///< How one starts that, failing those, leaves open which of several CPUs it is.
  /// The reply to `g`, as gdb assumes it of a stub with no description. Empty if that can't be relied on.
  /// A size in bytes follows a colon. Registers that pmp has no use for may stand together under one name.
  std::string_view usual_registers;
};

/// How a CPU is told from another, with which it shares its ELF machine and its name in target descriptions.
struct ArchVariant {
  const Arch* of = nullptr;
  std::string_view section;                       ///< The ELF section that tells.
  bool (*is_marked)(ByteView section) = nullptr;  ///< Whether that section says that the file is for the variant.
  std::string_view certain_register;              ///< A stub that has this register is for the variant.
  std::string_view confirming_register;           ///< So is one with this, if the variant was expected.
};

/// Where code that keeps a frame pointer has its caller's values, in words from that pointer.
struct FrameRecord {
  int8_t caller_sp;
  int8_t return_address;
  int8_t caller_fp;
};

/// The registers that Go's runtime gives a meaning.
struct GoRegisters {
  Reg goroutine = kNoRegister;
  Reg saved_sp = kNoRegister;  ///< The goroutine's stack pointer, while it reads the clock on the thread's own stack.
  Reg saved_sp_in_vdso_call = kNoRegister;  ///< The same, where newer runtimes do that in runtime.vdsoCall.
};

/// All that pmp knows about a CPU, except how to read its instructions, which is in decoder.h. Code outside arch/
/// asks for a property, and never which CPU it is. docs/architecture.md says how to add one.
struct Arch {
  std::string_view name;
  uint16_t elf_machine;
  uint32_t foreign_elf_flags = 0;  ///< Bits of e_flags that mark another ABI, with the same machine and word size.
  uint8_t word_size;
  ByteOrder byte_order = ByteOrder::little;
  StubNames stub;
  ArchVariant variant;

  // Registers.
  RegisterNames register_names;
  Reg sp;
  Reg link = kNoRegister;
  /// libdw 0.192 calls it undefined wherever the unwind tables do not mention it, so that marks no end of the stack.
  bool link_is_undefined_by_default = false;
  Reg trap_pc = kNoRegister;   ///< Holds the address to which a trap handler returns.
  Reg dwarf_pc = kNoRegister;  ///< The pc's number in DWARF expressions.
  std::vector<Reg> frame_pointers;
  RegisterSet callee_saved;
  /// The bit of a code pointer that selects a second instruction set, such as Thumb, or 0.
  uint8_t mode_bit = 0;
  uint32_t thumb_status_bit = 0;  ///< The bit of the status register that does so.
  bool always_thumb = false;
  uint8_t delay_slot = 0;  ///< The bytes between a call and the address that it returns to.

  // Frames.
  uint32_t red_zone = 0;                    ///< Bytes below the stack pointer at which unwind tables may still point.
  std::optional<FrameRecord> frame_record;  ///< Nothing if compilers don't agree on one.
  /// At most how many words below its caller's stack pointer a function saves its return address.
  uint8_t return_address_depth = 1;
  bool signs_return_addresses = false;  ///< With the bits above the highest address.
  bool eh_frame_is_usual = true;        ///< Compilers emit .eh_frame for all code by default.
  bool uses_exidx = false;              ///< C++ exceptions are unwound with the tables of ARM's EHABI.

  // Linux. Lists of registers are as RegisterLayout takes them.
  std::string_view ptrace_registers;
  PtraceRequests ptrace_requests;
  std::string_view signal_registers;
  std::vector<SignalFrame> signal_frames;
  SignalTable signals;
  SyscallTable syscalls;
  Reg syscall_number;
  Reg syscall_result;
  /// As the kernel leaves them. Any further arguments are on the stack, above an empty word for each of these.
  std::vector<Reg> syscall_arguments;
  Reissue reissue = Reissue::impossible;
  BreakpointTable breakpoint;
  std::string_view kernel_helpers;  ///< A mapping without a file, in which the kernel offers functions with no frame.

  GoRegisters go;

  BareMetalTable bare_metal;

  /// Otherwise a call puts it in the link register, and a stack can't be unwound from the stack pointer and pc alone.
  bool call_pushes_return_address() const { return link == kNoRegister; }
  /// The bytes that a call puts on the stack.
  int64_t pushed_by_call() const { return call_pushes_return_address() ? word_size : 0; }
  uint64_t word_mask() const { return word_size == 8 ? ~uint64_t{0} : 0xffffffffU; }
  int64_t to_signed(uint64_t word) const { return sign_extend(word, word_size * 8U); }
  /// The address of the first byte of code at a pointer that may have the mode bit.
  uint64_t untagged(uint64_t pointer) const { return pointer & ~uint64_t{mode_bit}; }
  /// Whether ELF headers are the same for both, as they are for a variant and its base.
  bool runs_files_of(const Arch& other) const {
    return elf_machine == other.elf_machine && word_size == other.word_size && byte_order == other.byte_order;
  }
  /// The number in at most 8 bytes of the target's.
  uint64_t load(ByteView bytes) const { return load_number(bytes.data(), bytes.size(), byte_order); }
  Bytes encode(uint64_t value, size_t size) const { return encode_number(value, size, byte_order); }
};

#define PMP_DECLARE_ARCH(name) const Arch& arch_##name();
PMP_FOR_EACH_CPU(PMP_DECLARE_ARCH)
#undef PMP_DECLARE_ARCH

const std::vector<const Arch*>& all_archs();

/// "x86_64, i386, ...".
std::string arch_names();

// These give null for a CPU that pmp does not know.
const Arch* arch_named(std::string_view name);
/// By a stub's target description: its <architecture> and its registers. `expected` settles what those leave open.
const Arch* arch_for_stub(std::string_view architecture, const std::function<bool(std::string_view)>& has_register,
                          const Arch* expected);
/// By the first bytes of an ELF file, which do not tell a variant from its base.
const Arch* arch_for_elf(ByteView header);

/// `arch`, or the variant of it that the sections of an ELF file call for.
const Arch& variant_for_elf(const Arch& arch, const std::function<ByteView(std::string_view)>& section);

/// Names the CPU of any ELF file for an error message: "big-endian 32-bit MIPS". Empty if this is no ELF header.
std::string describe_elf_cpu(ByteView header);

}  // namespace pmp
