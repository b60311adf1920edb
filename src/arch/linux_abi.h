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
