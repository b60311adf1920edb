#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "base/address.h"
#include "base/clock.h"

// Parsers for the files of proc(5), whether they were read here or through a stub.

namespace pmp {

/// /proc/PID/task/TID/stat
struct TaskStat {
  std::string name;
  char state = '?';
  int parent = 0;
  int group = 0;
  bool kernel_thread = false;
  uint64_t page_faults = 0;
  Nanos cpu_time = 0;            ///< In steps of 10 ms.
  Nanos system_time = 0;         ///< The part of that in the kernel.
  uint64_t start_time = 0;       ///< Tells it from an earlier thread with the same id.
  uint64_t children_faults = 0;  ///< Of the children that the process has waited for.
  Nanos children_user_time = 0;  ///< Likewise.
  Nanos children_system_time = 0;
  size_t threads = 0;
  uint64_t virtual_size = 0;
  Address start_stack = 0;
  int cpu = 0;
  int real_time_priority = 0;  ///< 0 for ordinary threads.
  std::optional<int> wait_status;

  static std::optional<TaskStat> parse(std::string_view text);

  Nanos user_time() const { return cpu_time - system_time; }
  /// Given the text of /proc/uptime. 0 if that makes no sense.
  Nanos age(std::string_view uptime) const;
  bool runnable() const { return state == 'R'; }
  bool dead() const { return state == 'Z' || state == 'X'; }
  bool job_stopped() const { return state == 'T'; }
};

/// /proc/PID/task/TID/schedstat. `ran` lags by up to a scheduler tick while the thread is on a CPU.
struct SchedStat {
  Nanos ran = 0;
  Nanos waited = 0;
  uint64_t runs = 0;

  /// Nothing also for the zeros of a kernel that does not keep these figures.
  static std::optional<SchedStat> parse(std::string_view text);
  Nanos mean_burst() const { return static_cast<Nanos>(static_cast<uint64_t>(ran) / runs); }
  bool operator==(const SchedStat&) const = default;
};

using SchedStatsByThread = std::map<int, SchedStat>;

/// /proc/PID/task/TID/syscall of a thread that is not running.
struct Sleep {
  int64_t syscall = -1;  ///< Negative outside a system call, as in a page fault.
  std::array<uint64_t, 6> arguments{};
  Address sp = 0;
  Address pc = 0;

  static std::optional<Sleep> parse(std::string_view text);
  bool operator==(const Sleep&) const = default;
};

/// Whether a thread's `syscall` file says that it has a CPU, or waits for one.
bool says_running(std::string_view syscall);
/// From a thread's schedstat, or where the kernel has none, from its stat.
std::optional<Nanos> cpu_time_in(std::string_view text);
/// Whether /proc/PID/cmdline begins with the program `name`, in any directory.
bool has_command(std::string_view command_line, std::string_view name);
/// The value of one line of /proc/PID/status, io or fdinfo.
std::string_view proc_field(std::string_view text, std::string_view name);
/// A set of signals in /proc/PID/status, such as "SigBlk". Where there are more, it has the first 64.
uint64_t signal_set(std::string_view status, std::string_view field);
/// The signals that wait for a thread, from its status file. Bit 0 is signal 1.
uint64_t pending_signals(std::string_view status);

/// "exited with status 3", "was killed by SIGSEGV".
std::string describe_wait_status(int status);
/// What a shell would report.
int exit_code_of(int wait_status);

}  // namespace pmp
