#pragma once

#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/clock.h"

namespace pmp {

/// A stream of bytes to a stub. Failures throw LinkError.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Never waits. What is given in one call leaves in one write.
  virtual void write(ByteView bytes) = 0;
  /// What has arrived, as soon as there is any; empty at the deadline. Valid until the next call.
  virtual ByteView read(Nanos deadline) = 0;
};

/// Throws UsageError unless `address` is HOST:PORT, [IPV6]:PORT or :PORT, with or without gdb's "tcp:", or the path of
/// a Unix socket.
std::unique_ptr<Transport> connect_to(const std::string& address, Nanos deadline);

}  // namespace pmp
