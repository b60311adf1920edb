#pragma once

#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/clock.h"

namespace pmp {

/// A stream of bytes to a stub. Failures throw LinkError.
class Transport {
 public:
  struct Traits {
    Nanos byte_time = 0;  ///< Of a serial line.
    /// Bytes can change or get lost on the way.
    bool noisy = false;
    /// A program that pmp has started, and that may first ask the user for a password.
    bool spawned = false;
  };

  virtual ~Transport() = default;

  virtual Traits traits() const = 0;
  /// Never waits. What is given in one call leaves in one write.
  virtual void write(ByteView bytes) = 0;
  /// What has arrived, as soon as there is any; empty at the deadline. Valid until the next call.
  virtual ByteView read(Nanos deadline) = 0;
  /// For how long the last of those bytes had been on the host when they were read, as far as that is known.
  virtual Nanos read_delay() const { return 0; }
};

struct TransportOptions {
  static constexpr uint32_t kUsualBaud = 115'200;

  uint32_t baud = kUsualBaud;
  std::string ssh = "ssh";  ///< A command line for the shell.
};

/// `address` is HOST:PORT, [IPV6]:PORT or :PORT, with or without gdb's "tcp:"; the path of a Unix socket or a serial
/// device; "| command"; or ssh://[USER@]HOST[:PORT][/PATH-OF-GDBSERVER]. Anything else throws UsageError.
std::unique_ptr<Transport> connect_to(const std::string& address, Nanos deadline, const TransportOptions& options = {});

}  // namespace pmp
