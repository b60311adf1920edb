#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// What Linux does differently from one CPU to the next.

namespace pmp {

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
  uint32_t exit = 0;
  std::string_view instruction;
  std::string_view thumb_instruction;
  /// A bit of the pc that the CPU drops when the kernel returns to the program. Not needed for Reissue::restart_code.
  uint64_t ignored_pc_bit = 0;
  /// Some kernels show every call as number 0 in /proc/PID/syscall.
  bool zero_may_be_any = false;
  /// The ptrace register set with the number of the call, if the kernel forgets that before a stop.
  int number_register_set = 0;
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
