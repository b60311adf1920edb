#pragma once

#include <functional>
#include <memory>

#include "target/target.h"

namespace pmp {

struct RemoteOptions {
  enum class Method : uint8_t { automatic, batch, thread };

  std::string address;
  const Arch* arch = nullptr;  ///< What the user expects.
  int pid = 0;
  std::string name;
  Method method = Method::automatic;
  Nanos timeout = 5 * kSecond;
  bool reconnect = false;
};

/// A process behind a gdbserver. Whatever goes wrong after the connection is made, the process is left running.
std::unique_ptr<Target> open_remote_target(RemoteOptions remote, const CaptureOptions& options, CaptureQueue& queue);

}  // namespace pmp
