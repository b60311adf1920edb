#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "capture/control.h"
#include "capture/target.h"

namespace pmp {

std::optional<std::string> describe_transfer(const Target& target);

/// The line on a terminal that says how far a run is. It has its own thread, as a terminal can block.
class Progress {
 public:
  Progress(const Target& target, const CaptureQueue& queue, const Control& control, Nanos duration);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  void run();
  std::string line() const;

  const Target& target_;
  const CaptureQueue& queue_;
  const Control& control_;
  Nanos duration_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool done_ = false;
  std::thread thread_;
};

}  // namespace pmp
