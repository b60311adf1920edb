#pragma once

#include <memory>
#include <vector>

#include "capture/capture_queue.h"
#include "linux/proc_text.h"
#include "rsp/client/session.h"

namespace pmp {

/// Keeps the memory map of a remote process current, and gives each snapshot the map that belongs to it.
class RemoteMemory {
 public:
  RemoteMemory(Session& session, CaptureQueue& queue) : session_(session), queue_(queue) {}

  const std::shared_ptr<const MemoryMap>& map() const { return map_; }
  const std::shared_ptr<const CodeFile>& executable() const { return executable_; }

  /// Compares two states of a thread for signs that the map has changed.
  void note_state(const TaskStat& before, const TaskStat& after);
  void note_change() { stale_ = true; }
  /// Starts to read the map through a live thread, if it may have changed and was not read just now.
  void refresh_if_due(int tid);
  void refresh(int tid);

  /// Passes a snapshot on; if the map is known to be out of date, once the new one is there.
  void submit(Snapshot snapshot);
  /// Passes on what is waiting, with the map as it is.
  void release_waiting();
  bool has_waiting() const { return !waiting_.empty(); }

 private:
  void open_files(int tid, const std::shared_ptr<MemoryMap>& map, const std::string& executable);
  void finish_reading(size_t covered);

  Session& session_;
  CaptureQueue& queue_;
  std::shared_ptr<const MemoryMap> map_ = std::make_shared<MemoryMap>();
  std::shared_ptr<const CodeFile> executable_;
  std::vector<Snapshot> waiting_;
  size_t waiting_at_start_ = 0;
  bool stale_ = true;
  bool reading_ = false;
  Nanos began_at_ = 0;
  Nanos not_before_ = 0;
  Nanos watchful_until_ = 0;
};

}  // namespace pmp
