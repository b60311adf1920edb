#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.h"

namespace pmp {

/// What the replies to one stop of one thread say about how long it was held.
struct StopTiming {
  struct Arrival {
    Nanos at = 0;
    uint64_t bytes = 0;  ///< All that the stub has sent, up to the end of this packet.
  };

  std::optional<Arrival> asked;  ///< The reply to the request for the stop.
  Arrival reported;
  std::optional<Arrival> answered;  ///< The reply to the first request that followed the report.
  Arrival resumed;

  /// A thread that stops later than this has been working in a long system call, or waiting for a CPU.
  Nanos began_at() const { return std::max(asked.value_or(reported).at, reported.at - kMillisecond); }
  /// The two replies have come the same way, so they are as far apart as the stop and the resume were.
  Nanos hold() const { return std::max(resumed.at - began_at(), kMicrosecond); }

  /// The part of that which the link may have added, as the later replies may be on their way long after the resume.
  /// The round trip from the report to the first of them is real. So is the time that a slow link takes for the report.
  Nanos doubtful() const {
    if (!answered) return 0;
    const double byte_time = ratio(resumed.at - answered->at, resumed.bytes - answered->bytes);
    // A thread that has stopped by itself may be reported before the request is answered.
    const auto report_size =
        static_cast<double>(reported.bytes - std::min(asked.value_or(reported).bytes, reported.bytes));
    const Nanos for_report = std::min(static_cast<Nanos>(byte_time * report_size), reported.at - began_at());
    return std::max<Nanos>(hold() - for_report - (answered->at - reported.at), 1);
  }
};

}  // namespace pmp
