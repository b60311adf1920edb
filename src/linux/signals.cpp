#include "linux/signals.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace pmp {
namespace {

// GDB's numbers are those of its gdb/signals.def. 33 is SIGPOLL, which on Linux is another name for SIGIO.
constexpr std::array<std::string_view, 34> kGdbSignalNames{
    "",     "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "EMT",  "FPE",  "KILL", "BUS",  "SEGV",
    "SYS",  "PIPE", "ALRM",   "TERM", "URG",   "STOP", "TSTP", "CONT", "CHLD", "TTIN", "TTOU", "IO",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "LOST", "USR1", "USR2", "PWR",  "IO"};

struct RealTimeRun {
  int gdb_first;
  int first;
  int count;
};
constexpr std::array<RealTimeRun, 3> kGdbRealTimeRuns{{{77, 32, 1}, {45, 33, 31}, {78, 64, 64}}};

}  // namespace

std::string signal_name(const SignalTable& signals, int number) {
  const std::vector<std::string_view> names = split(signals.names, ' ');
  const auto index = static_cast<size_t>(number) - 1;
  return index < names.size() ? "SIG" + std::string(names[index]) : "signal " + std::to_string(number);
}

int signal_from_gdb(const SignalTable& signals, int gdb_number) {
  for (const auto& [gdb_first, first, count] : kGdbRealTimeRuns) {
    if (gdb_number < gdb_first || gdb_number >= gdb_first + count) continue;
    const int number = first + gdb_number - gdb_first;
    return number <= signals.highest ? number : 0;
  }
  if (static_cast<size_t>(gdb_number) >= kGdbSignalNames.size()) return 0;
  const std::vector<std::string_view> names = split(signals.names, ' ');
  const auto found = std::find(names.begin(), names.end(), kGdbSignalNames[gdb_number]);
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

int signal_to_gdb(const SignalTable& signals, int number) {
  if (number <= 0 || number > signals.highest) return 0;
  for (const auto& [gdb_first, first, count] : kGdbRealTimeRuns) {
    if (number >= first && number < first + count) return gdb_first + number - first;
  }
  const std::string name = signal_name(signals, number).substr(3);
  const auto found = std::find(kGdbSignalNames.begin(), kGdbSignalNames.end(), name);
  return found == kGdbSignalNames.end() ? 0 : static_cast<int>(found - kGdbSignalNames.begin());
}

int gdb_signal::to_linux(int signal) { return signal_from_gdb({}, signal); }

bool has_signal(const SignalTable& signals, uint64_t set, int gdb_number) {
  const int number = signal_from_gdb(signals, gdb_number);
  return number >= 1 && number <= 64 && (set >> (number - 1) & 1) != 0;
}

}  // namespace pmp
