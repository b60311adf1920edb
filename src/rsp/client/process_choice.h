#pragma once

#include <string>

#include "rsp/client/session.h"
#include "rsp/client/stub.h"

// Finding a process behind a stub, and saying why it can't be had. All of these wait.

namespace pmp {

/// The process that a gdbserver in non-stop mode has already; 0 if it has none.
int present_process(Stub& stub);
/// The process that --pid or --name asks for; 0 if neither is given. Throws if none or several have the name.
int requested_process(Stub& stub);
/// Throws unless the process is there, and neither traced nor stopped.
void check_attachable(Stub& stub, int pid);

/// What is needed to find a process again through a new connection.
struct ChosenProcess {
  int pid = 0;
  /// Tells it from a later process with the same id, as after a reboot. It is only read for --reconnect.
  std::string start_time;
};

/// Sees to it that the session has the process that the options ask for, or else the one that the stub came with.
/// `earlier` is what the last connection of this run has chosen, if there was one.
ChosenProcess choose_process(Session& session, const ChosenProcess& earlier = {});

}  // namespace pmp
