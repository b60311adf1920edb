#pragma once

#include <functional>
#include <vector>

#include "base/bytes.h"
#include "report/model/tally.h"

namespace pmp {

/// A run as it goes on, read along from its recording. Older samples are joined, so that neither its memory nor the
/// time to summarise it grows with the length of the run.
class LiveProfile {
 public:
  LiveProfile();
  LiveProfile(const LiveProfile&) = delete;
  LiveProfile& operator=(const LiveProfile&) = delete;

  /// What a RecordingWriter has given to its sink.
  void feed(ByteView piece);
  /// Forgets the samples and stops up to `time` and `ticks`, which become the new beginning.
  void reset(Nanos time, uint64_t ticks);

  /// It has no stops: see tally().
  const Profile& profile() const { return profile_; }
  const Tally& tally() const { return tally_; }

 private:
  void join_samples();

  Profile profile_;
  Tally tally_;
  std::vector<Sample> samples_;
  size_t joined_size_ = 0;
  Nanos origin_ = 0;
  uint64_t first_tick_ = 0;
  std::function<void(ByteView)> follow_;
};

}  // namespace pmp
