#pragma once

#include <cstdint>
#include <string>

#include "arch/linux_abi.h"

// The target's signals. Their numbers depend on its CPU, so the host's SIG* constants say nothing about them.

namespace pmp {

/// GDB's own numbers for signals, which are the same for all targets.
namespace gdb_signal {
constexpr int kInterrupt = 2;
constexpr int kIllegal = 4;
constexpr int kTrap = 5;
constexpr int kArithmetic = 8;
constexpr int kBus = 10;
constexpr int kSegv = 11;
constexpr int kStop = 17;
constexpr int kContinue = 19;
constexpr int kHighest = 141;

/// SIGSTOP, SIGTSTP, SIGTTIN and SIGTTOU.
constexpr bool stops_job(int signal) { return signal == kStop || signal == 18 || signal == 21 || signal == 22; }
constexpr bool is_fault(int signal) {
  return signal == kIllegal || signal == kArithmetic || signal == kBus || signal == kSegv;
}
/// In the numbering of most CPUs. pmp's wait statuses use that whatever the target is, so that a signal's name and the
/// exit status that stands for it are those that the host's shell knows.
int to_linux(int signal);
}  // namespace gdb_signal

/// "SIGSEGV", or "signal 40" for one that has no name.
std::string signal_name(const SignalTable& signals, int number);

/// The target's number for a signal in GDB's numbering. 0 if it has no such signal.
int signal_from_gdb(const SignalTable& signals, int gdb_number);
/// The opposite. 0 if GDB has no number for it.
int signal_to_gdb(const SignalTable& signals, int number);

/// Whether a set of signals from the target's /proc, such as SigBlk, has the one with this number of GDB's.
bool has_signal(const SignalTable& signals, uint64_t set, int gdb_number);

}  // namespace pmp
