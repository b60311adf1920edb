#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "linux/proc_text.h"

// Finding a local process, and saying why it can't be traced.

namespace pmp {

/// The kernel does not let pmp trace the process.
class PermissionError : public Error {
 public:
  using Error::Error;
};

/// A file in the /proc directory of one thread. Empty if it can't be read.
Bytes thread_file(int tid, std::string_view name);
/// The process that a thread belongs to. 0 if the thread is gone.
int process_of(int tid);
/// The thread that traces this one, or 0. Nothing if this one is gone.
std::optional<int> tracer_of(int tid);

std::optional<TaskStat> process_stat(int pid);

/// `stat` is what process_stat gave.
bool has_ended(int pid, const std::optional<TaskStat>& stat);

/// The only process with this name. Throws if there is none or several.
int find_process(const std::string& name);
/// Like check_access(find_process(name)), but it waits for the process. Gives 0 once `is_cancelled` says so.
int wait_for_process(const std::string& name, const std::function<bool()>& is_cancelled);
/// False if the process is known to be out of pmp's reach, or has another tracer. It does not touch the process.
bool may_be_traced(int pid);

/// Throws, with the cause and the cure, unless the process exists and pmp may trace it. Gives the process's id,
/// which differs from `pid` if that is a thread's. It does not touch the process.
int check_access(int pid);

/// Whether one of pmp's own threads traces it.
bool is_ours(int tid);

/// Why the kernel may have refused to let us trace a thread.
std::string explain_refusal(int pid, int tid);

}  // namespace pmp
