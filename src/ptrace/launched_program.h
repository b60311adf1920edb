#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pmp {

/// A program that pmp has started. Unless it is to be kept, it does not outlive this object.
class LaunchedProgram {
 public:
  struct Options {
    bool keep = false;
    /// Send its standard output to our standard error, so that ours can be parsed.
    bool divert_output = false;
  };

  /// Returns once the program's first instruction is about to run. Throws if it can't be started.
  LaunchedProgram(const std::vector<std::string>& command, Options options);
  LaunchedProgram(const LaunchedProgram&) = delete;
  LaunchedProgram& operator=(const LaunchedProgram&) = delete;
  ~LaunchedProgram();

  int pid() const { return pid_; }
  /// The wait status, if it ends within `patience_ms` and has not been collected yet.
  std::optional<int> collect(int patience_ms);

 private:
  int pid_ = 0;
  bool keep_;
  bool gone_ = false;
};

}  // namespace pmp
