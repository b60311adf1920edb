#pragma once

#include <optional>
#include <string>

#include "base/child.h"
#include "base/file.h"

namespace pmp {

/// A shell command that speaks the remote protocol on its standard input and output.
class StubProgram {
 public:
  /// With a `name`, its standard error is kept for describe_end(). Otherwise it is pmp's.
  StubProgram(const std::string& command, std::string name);
  StubProgram(const StubProgram&) = delete;
  StubProgram& operator=(const StubProgram&) = delete;
  /// Gives it a moment to end, as it should once the connection is closed, and then ends it.
  ~StubProgram();

  Fd take_line() { return std::move(line_); }
  /// Why the connection has closed.
  std::string describe_end();

 private:
  std::string name_;
  Fd line_;
  Fd errors_;
  std::optional<Child> shell_;
};

/// The shell command that has `ssh` start gdbserver at an ssh:// address. No part of that is read by a shell.
std::string ssh_command(const std::string& ssh, const std::string& address);

}  // namespace pmp
