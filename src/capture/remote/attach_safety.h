#pragma once

#include <optional>

#include "capture/remote/connection.h"

// What is decided about a process before gdbserver first touches it. All of these wait.

namespace pmp {

/// Surveys the process, and gives the reason to use the agent if gdbserver's own stops would harm it and the agent
/// may be used. Throws if those stops could kill it, unless the user accepts that. Only for a run's first connection.
std::optional<Remark> check_before_attach(Session& session, RemoteRun& run, bool stub_can_start_agent);

/// Counts the harm of gdbserver's attach to the process that it came with, and of the detach that is about to follow.
void count_harm_of_handover(Session& session, RemoteRun& run);

/// Whether the process has ended as one does when a stop makes it break the rules of its seccomp filter.
bool was_killed_by_sandbox(const Session& session);

}  // namespace pmp
