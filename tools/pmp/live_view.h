#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "capture/control.h"
#include "capture/target.h"
#include "pmp/live_panel.h"

namespace pmp {

/// --live. It has its own thread, so that a slow terminal holds up neither sampling nor analysis.
class LiveView {
 public:
  /// Throws unless there is a terminal that can show it.
  static void require_terminal();

  LiveView(const Target& target, const CaptureQueue& queue, Control& control, const ReportOptions& options);
  LiveView(const LiveView&) = delete;
  LiveView& operator=(const LiveView&) = delete;
  ~LiveView();

  /// The next piece of the run's recording, from any thread.
  void feed(ByteView piece);

 private:
  void run();
  void step();
  void catch_up();
  void handle(int key);
  std::string state() const;

  const Target& target_;
  const CaptureQueue& queue_;
  Control& control_;
  Screen screen_;
  LiveProfile profile_;
  LivePanel panel_;
  Nanos next_summary_ = 0;
  std::string shown_state_;
  bool outdated_ = true;
  bool stale_ = true;
  bool afresh_ = false;
  std::mutex mutex_;
  std::vector<Bytes> pieces_;
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

}  // namespace pmp
