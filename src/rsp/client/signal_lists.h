#pragma once

#include "rsp/client/stub.h"

// Which signals a stub hands to the program by itself, and which it reports to pmp first.

namespace pmp {

enum class SessionPurpose : uint8_t { sampling, tracing };

/// Queues the lists for a gdbserver in non-stop mode.
void send_non_stop_signal_lists(Stub& stub, SessionPurpose purpose);
/// Queues the list for a stub that stops its process with `interrupt_signal`, a number of GDB's.
void send_all_stop_signal_list(Stub& stub, int interrupt_signal);

}  // namespace pmp
