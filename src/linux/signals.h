#pragma once

#include <string>

#include "arch/linux_abi.h"

// The target's signals. Their numbers depend on its CPU, so the host's SIG* constants say nothing about them.

namespace pmp {

/// "SIGSEGV", or "signal 40" for one that has no name.
std::string signal_name(const SignalTable& signals, int number);

/// The target's number for a signal in GDB's numbering, which is the same for all targets. 0 if it has no such signal.
int signal_from_gdb(const SignalTable& signals, int gdb_number);
/// The opposite. 0 if GDB has no number for it.
int signal_to_gdb(const SignalTable& signals, int number);

}  // namespace pmp
