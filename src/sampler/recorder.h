#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "capture/control.h"
#include "capture/target.h"
#include "profile/recording_store.h"
#include "sampler/analyser.h"

namespace pmp {

/// Runs an Analyser on a thread of its own beside the sampling, and ends the two in the right order.
class Recorder {
 public:
  /// Called on the analysing thread after each round, with a way to get the profile so far.
  using Observer = std::function<void(uint64_t samples, const std::function<Profile()>&)>;

  Recorder(Target& target, CaptureQueue& queue, const SearchPaths& paths, RecordingStore& store, Control& control,
           Observer observer);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { stop(); }

  /// Serves the downloads that analysis still needs, lets the target go, and completes the recording.
  Profile finish();

 private:
  void run();
  void stop();

  Target& target_;
  CaptureQueue& queue_;
  RecordingStore& store_;
  Control& control_;
  Observer observer_;
  Analyser analyser_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool last_round_ = false;
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

}  // namespace pmp
