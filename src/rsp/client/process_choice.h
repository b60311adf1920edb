#pragma once

#include <string>

#include "rsp/client/stub.h"

// Finding a process behind a stub, and saying why it can't be had. All of these wait.

namespace pmp {

/// The process that a gdbserver in non-stop mode has already; 0 if it has none.
int present_process(Stub& stub);
/// The only process with this name. Throws if there is none or several.
int find_remote_process(Stub& stub, const std::string& name);
/// Throws unless the process is there, and neither traced nor stopped.
void check_attachable(Stub& stub, int pid);

}  // namespace pmp
