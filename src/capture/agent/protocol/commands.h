#pragma once

#include <variant>

#include "capture/sampling_loop.h"
#include "capture/stack_plan.h"
#include "capture/target.h"
#include "run/target_choice.h"

// What pmp tells its agent.

namespace pmp::agent {

/// What the link to pmp is like.
struct LinkSettings {
  /// The agent ends when it has not heard from pmp for this long.
  Nanos lease = 0;
  /// pmp reads the channel this often.
  Nanos period = 0;
  /// On a link that keeps up, what the agent writes is acknowledged within this time.
  Nanos latency = 0;
  /// Of a serial line.
  Nanos byte_time = 0;
};

/// Find or start the process, and sample it. It is the first command.
struct Start {
  TargetChoice choice;
  CaptureOptions capture;
  SamplingOptions sampling;
  uint64_t samples = UINT64_MAX;
  bool paused = false;
  LinkSettings link;
  /// Of the agent's file. It is compared after a serial line.
  uint16_t checksum = 0;
};

struct Pause {
  bool paused = false;
};

struct Hint {
  int tid = 0;
  StackHint hint;
};

/// End the sampling, and keep the files open for downloads.
struct Finish {};
struct Quit {};

using Command = std::variant<Start, Pause, Hint, Finish, Quit>;

/// Appends one message.
void put_command(Bytes& stream, const Command& command);
/// Throws FormatError.
Command decode_command(ByteView message);

}  // namespace pmp::agent
