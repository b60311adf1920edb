#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "run/facts.h"
#include "run/process_info.h"

// The command lines of a run's processes. They are kept in facts with the keys processes-0, processes-1 and so on.

namespace pmp {

/// A command line is shortened to this many bytes.
constexpr size_t kLongestCommand = 1000;
/// Each key holds up to 8,000 bytes. Processes beyond that have only their names.
constexpr size_t kMostProcessKeys = 512;

struct RecordedProcess {
  int pid = 0;
  std::string name;
  /// Printable, with an argument in quotes where a shell would need them.
  std::string command;
};

RecordedProcess recorded_form(const ProcessInfo& process);
void add_process(Facts& facts, const RecordedProcess& process);
/// In the order in which they were added.
std::vector<RecordedProcess> processes_in(const Facts& facts);

/// Shortens a command line to about `width` bytes. Options go first and file names last, as those tell the runs of a
/// compiler apart.
std::string shorten_command(std::string_view command, size_t width);

}  // namespace pmp
