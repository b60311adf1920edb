#pragma once

#include <cstddef>
#include <string>

namespace pmp {

/// What a process was running when it was sampled. After an exec there is another with the same id.
struct ProcessInfo {
  /// The most bytes of a command line that are read.
  static constexpr size_t kLongestArguments = 16 << 10;

  int pid = 0;
  /// Of its main thread.
  std::string name;
  /// As in /proc/PID/cmdline: each ends with a zero byte.
  std::string arguments;
};

}  // namespace pmp
