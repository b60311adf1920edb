#pragma once

#include <functional>

#include "pmp/demo/subject.h"
#include "report/model/summary.h"

namespace pmp {

/// The user has pressed Ctrl-C.
struct DemoInterrupted {};

/// One run of pmp on a subject, and what the subject has measured meanwhile.
struct Survey {
  struct Plan {
    double rate = 1000;
    uint64_t samples = UINT64_MAX;
    Nanos duration = kNever;
    bool wall = false;
    /// Every sample counts the same, so that a student can work out each share from the counts. That is right for a
    /// subject that is always busy with the same mix of work.
    bool equal_weights = false;
    /// Through a gdbserver of its own, which opens no port.
    bool remote = false;
    /// Is given each packet, as --trace-packets prints it.
    std::function<void(const std::string&)> on_packet;
    /// Ticks come at this point of each of the subject's periods, and not at random times.
    std::optional<Nanos> fixed_phase;
    /// And not only the subject's main loop.
    bool all_threads = false;
  };

  /// Samples the subject. The user's last recording stays as it is.
  Survey(const Subject& subject, const Plan& plan);

  /// Of the samples with these numbers, the last not included.
  Summary part(size_t first, size_t last) const;
  Summary whole() const { return {profile, {}}; }

  Profile profile;
  Subject::Notes notes;
  std::vector<Sample> samples;
};

/// Of one of the subject's tasks, also if it has no sample.
Estimate estimate_of(const Summary& summary, std::string_view task);
/// Without the namespace that the subject's functions are in.
std::string_view plain_name(std::string_view function);

}  // namespace pmp
