#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/registers.h"

// What Linux does differently from one CPU to the next.

namespace pmp {

/// Reads a process's memory, as far as it is mapped.
using ReadMemory = std::function<Bytes(Range)>;

/// PTRACE_GETREGS and PTRACE_SETREGS, for a CPU on which the register set NT_PRSTATUS is not enough.
struct PtraceRequests {
  int get = 0;
  int set = 0;
  uint32_t size = 0;
};

/// Where the kernel keeps the interrupted registers while a signal handler runs.
struct SignalFrame {
  uint32_t sigreturn;  ///< The system call that ends this kind of frame.
  uint32_t offset;     ///< Of the registers, from the stack pointer at that call.
};

/// How Linux numbers signals. The defaults are those of asm-generic/signal.h, which most CPUs use.
struct SignalTable {
  /// From signal 1 on, without "SIG". The real-time signals follow these.
  std::string_view names =
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG "
      "XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
  int highest = 64;
  uint8_t code_offset = 8;  ///< Of si_code in a siginfo_t.
};

/// How Linux numbers system calls, and how they are made. linux/syscalls.h says what a stop does to each.
struct SyscallTable {
  /// Lists of names, in the order of their numbers. Each list counts from 0, and NUMBER:NAME skips ahead.
  std::vector<std::string_view> names;
  uint32_t first_number = 0;  ///< Added to the numbers in those lists.
  uint32_t exit = 0;
  std::string_view instruction;
  std::string_view thumb_instruction;
  /// A bit of the pc that the CPU drops when the kernel returns to the program. Not needed for Reissue::restart_code.
  uint64_t ignored_pc_bit = 0;
  /// Some kernels show one of these numbers in /proc/PID/syscall, whatever the call is.
  std::vector<int64_t> unsure_numbers;
  /// The ptrace register set with the number of the call, if the kernel forgets that before a stop.
  int number_register_set = 0;
  /// A register that is set when a call has failed. The result is then the error's number, and not its negative.
  Reg error_flag = kNoRegister;
  /// Where the kernel keeps the number of a failed call only: finds that of a call that has just returned.
  std::optional<uint64_t> (*number_of_successful_call)(const Arch&, const Registers&, const ReadMemory&) = nullptr;
  uint32_t non_blocking_flag = 04000;  ///< O_NONBLOCK
};

/// How a call that failed with EINTR because of a stop is issued again.
enum class Reissue : uint8_t {
  impossible,    ///< The first argument is overwritten, and the kernel does not show it.
  restart_code,  ///< The kernel decides on a restart after the stop, by the result register.
  rewind,        ///< The kernel has decided already: put back the pc and the first argument.
};

/// The instruction that Linux takes for a breakpoint, and how it reports a thread that has run into one.
struct BreakpointTable {
  static constexpr int kTrapBreakpoint = 1;  ///< TRAP_BRKPT
  static constexpr int kFromKernel = 0x80;   ///< SI_KERNEL

  std::string_view instruction;  ///< Empty if pmp can't trace on this CPU.
  std::string_view thumb_instruction;
  /// The size of the aligned piece that is written whole, so that a running thread never sees half of a breakpoint.
  uint8_t write_unit = 4;
  uint8_t pc_advance = 0;             ///< How far past the breakpoint's address the thread's pc is.
  int signal_code = kTrapBreakpoint;  ///< The si_code of the SIGTRAP.
  bool may_raise_sigill = false;      ///< If it is removed just as a thread runs into it.
};

}  // namespace pmp
