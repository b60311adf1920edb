#pragma once

#include <optional>
#include <string>

#include "linux/proc_text.h"

// Finding a local process, and saying why it can't be traced.

namespace pmp {

std::optional<TaskStat> process_stat(int pid);

/// `stat` is what process_stat gave.
bool has_ended(int pid, const std::optional<TaskStat>& stat);

/// The only process with this name. Throws if there is none or several.
int find_process(const std::string& name);

/// Throws, with the cause and the cure, unless the process exists and pmp may trace it. Gives the process's id,
/// which differs from `pid` if that is a thread's. It does not touch the process.
int check_access(int pid);

/// One of pmp's own threads traces it.
bool is_ours(int tid);

/// Why the kernel may have refused to let us trace a thread.
std::string explain_refusal(int pid, int tid);

}  // namespace pmp
