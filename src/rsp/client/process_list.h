#pragma once

#include <string_view>
#include <vector>

#include "rsp/client/stub.h"

// The processes of gdbserver's machine. All of these wait, and give nothing if the stub has no list.
//
// The protocol can't list a directory, but gdbserver has tables of the processes, of their groups and of all threads.
// Only the last is safe to ask for. For the others it reads each command line, and loops for ever if that process
// ends just then.

namespace pmp {

std::vector<int> list_processes(Stub& stub);
std::vector<int> threads_of_process(Stub& stub, int pid);
/// Those of `pids` whose command is `name`, in any directory.
std::vector<int> processes_named(Stub& stub, const std::vector<int>& pids, std::string_view name);
std::vector<int> processes_in_group(Stub& stub, int group);

}  // namespace pmp
