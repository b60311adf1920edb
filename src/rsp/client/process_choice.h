#pragma once

#include <cstdint>
#include <optional>

#include "rsp/client/session.h"
#include "rsp/client/stub.h"

// Finding a process behind a stub, and saying why it can't be had. All of these wait.

namespace pmp {

/// The process that a gdbserver in non-stop mode has already; 0 if it has none.
int present_process(Stub& stub);
/// The process that --pid or --name asks for; 0 if neither is given. Throws if several have the name, or
/// if none has and there is no --wait.
int requested_process(Stub& stub);
/// By its program file, which tells what a description may leave out, such as the byte order. Failing that, by --arch,
/// or null. Throws for a CPU that pmp does not know.
const Arch* cpu_of_process(Stub& stub, int pid);
/// Throws unless the process is there, and neither traced nor stopped.
void check_attachable(Stub& stub, int pid);

/// What is needed to find a process again through a new connection.
struct ChosenProcess {
  int pid = 0;
  /// Tells it from a later process with the same id, as after a reboot.
  std::optional<uint64_t> start_time;
};

ChosenProcess identify_process(Stub& stub, int pid);
/// Throws if the process has ended, even if another has its id now.
void require_same_process(Stub& stub, const ChosenProcess& earlier);
/// False also for a zombie.
bool is_still_running(Stub& stub, const ChosenProcess& process);
/// Throws if --pid, --name or a command asks for another process than the one that the stub came with.
void require_wanted_process(Stub& stub, int present);
[[noreturn]] void fail_for_no_process(const Stub& stub);
[[noreturn]] void fail_for_no_start(const Stub& stub);

/// Sees to it that the session has the process that the options ask for, or else the one that the stub came with.
/// `earlier` is what the last connection of this run has chosen, if there was one.
ChosenProcess choose_process(Session& session, const ChosenProcess& earlier = {});

}  // namespace pmp
