#pragma once

#include <optional>

#include "capture/capture_queue.h"
#include "rsp/client/session.h"

namespace pmp {

/// Reads gdbserver's own CPU time from the target's /proc.
class StubClock {
 public:
  /// Waits.
  StubClock(Session& session, CaptureQueue& queue);

  /// Whether holds can be checked against it. On a serial line they need no check, as each reply's time is real.
  bool checks_holds() const { return fd_ != HostFiles::kNone && !session_.link().in_lockstep(); }
  /// Says what gdbserver has done since the last reading, besides serving ticks.
  void note(ProfilerTime::Work work) { work_ = std::max(work_, work); }
  /// Queues a reading.
  void read();
  void read_if_due();
  void restart();

 private:
  Session& session_;
  CaptureQueue& queue_;
  int fd_ = HostFiles::kNone;
  std::optional<Nanos> last_;
  Nanos next_reading_ = 0;
  ProfilerTime::Work work_ = ProfilerTime::Work::ticks;
};

}  // namespace pmp
