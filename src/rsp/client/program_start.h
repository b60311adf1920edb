#pragma once

#include "rsp/client/non_stop_session.h"
#include "rsp/client/process_choice.h"

// Starting the user's program through gdbserver, and ending it. Both wait.

namespace pmp {

/// Starts the command of the stub's options, at ordinary priority. It is then the session's process, and is held before
/// its first instruction until Session::let_program_begin(). If it can't be started, this throws and gdbserver stays.
void start_program(NonStopSession& session);

/// Ends the process with SIGTERM, and with SIGKILL if that takes too long. The session must have detached.
void end_program(NonStopSession& session, const ChosenProcess& process);

}  // namespace pmp
