#pragma once

#include <optional>
#include <vector>

#include "capture/capture_queue.h"
#include "rsp/client/session.h"

namespace pmp {

/// Reads gdbserver's own CPU time from the target's /proc, with that of the ssh server that carries its packets.
class StubClock {
 public:
  /// Waits.
  StubClock(Session& session, CaptureQueue& queue);

  /// Whether holds can be checked against it. On a serial line they need no check, as each reply's time is real.
  bool checks_holds() const { return !clocks_.empty() && !session_.link().in_lockstep(); }
  /// Says what gdbserver has done since the last reading, besides serving ticks.
  void note(ProfilerTime::Work work) { work_ = std::max(work_, work); }
  /// Queues a reading.
  void read();
  void read_if_due();
  void restart();

 private:
  struct ProcessClock {
    int fd = HostFiles::kNone;
    std::optional<Nanos> last;
    Nanos waited = 0;
  };

  Session& session_;
  CaptureQueue& queue_;
  std::vector<ProcessClock> clocks_;
  Nanos used_ = 0;  ///< By those of a reading that have answered so far.
  Nanos next_reading_ = 0;
  Nanos pause_ = 0;  ///< Between readings.
  ProfilerTime::Work work_ = ProfilerTime::Work::ticks;
};

}  // namespace pmp
