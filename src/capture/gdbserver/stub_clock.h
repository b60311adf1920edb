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
  /// How long gdbserver and the ssh server have waited for a CPU while they served ticks. pmp's own waits count
  /// too, if the target is this machine.
  Nanos waited() const { return waited_; }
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
  Nanos waited_ = 0;
  bool shares_cpus_ = false;
  std::optional<Nanos> own_waits_;
  Nanos next_reading_ = 0;
  Nanos pause_ = 0;  ///< Between readings.
  ProfilerTime::Work work_ = ProfilerTime::Work::ticks;
};

}  // namespace pmp
