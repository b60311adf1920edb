#pragma once

#include <string>

#include "rsp/client/stub.h"

namespace pmp::agent {

/// The CPU that gdbserver itself runs on. An agent for that can trace whatever gdbserver can. Throws if pmp lacks it.
const Arch& arch_of_stub(Stub& stub);

/// Writes the agent to a new file on the target from which it can be run, and gives the path. It tries --agent-dir, or
/// else the usual directories in turn. Throws, with what was wrong with each, if none will do.
std::string upload_agent(Stub& stub, ByteView agent);

/// Whether a file is on a `noexec` file system, by the text of /proc/self/mounts.
bool forbids_programs(std::string_view mounts, std::string_view path);

}  // namespace pmp::agent
