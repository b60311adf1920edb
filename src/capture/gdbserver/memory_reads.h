#pragma once

#include "rsp/client/stub.h"

// Before version 13, gdbserver stops every thread for each read of memory. The protocol has no way to ask for its
// version, so these look at its files. Both wait.

namespace pmp {

/// For a gdbserver that has a process.
bool reads_stop_all_threads(Stub& stub);
/// For one that has none yet. False if it can't be told.
bool reads_will_stop_all_threads(Stub& stub);

}  // namespace pmp
