#pragma once

#include <functional>
#include <map>

#include "capture/capture_queue.h"
#include "profile/recording_writer.h"
#include "sampler/lock_finder.h"
#include "sampler/namer.h"
#include "sampler/space_cache.h"
#include "unwind/walk.h"

namespace pmp {

/// Unwinds and names what a target has captured, and writes it to a recording. It reaches the target only through
/// the two ways to fetch and the queue's hints.
class Analyser {
 public:
  Analyser(CaptureQueue& queue, const SearchPaths& paths, ModuleFinder::Fetch fetch, std::function<void(ByteView)> sink,
           const FetchSideFile& fetch_side_file = nullptr);

  /// Handles all that is in the queue.
  void drain();
  /// Makes the recording so far readable.
  void flush();
  void finish();

 private:
  struct ThreadMemory {
    std::string name;
    Id id = 0;
    std::optional<Sample> last;
    GoThread go;
    /// The last stack as (location, node), outermost first. The next mostly starts the same.
    std::vector<std::pair<Id, Id>> path;
  };

  ThreadMemory& thread(int pid, int tid, const std::string& name);
  /// For a report other than a sample, which may be older than the thread's last one.
  Id mentioned_thread(int pid, int tid, const std::string& name);
  void add(const Snapshot& snapshot);
  /// The stack of a thread that was in a system call, if `snapshot` says that it was.
  Id with_call(Id stack, const Snapshot& snapshot);
  /// Makes `sample` one of the interrupt handler's own thread, if the walk began in a handler.
  void move_to_handler(const Snapshot& snapshot, const ThreadMemory& interrupted, Sample& sample);

  CaptureQueue& queue_;
  bool wall_;
  ModuleCache modules_;
  SpaceCache spaces_{modules_};
  CatalogBuilder builder_;
  Namer namer_;
  LockFinder locks_{builder_};
  RecordingWriter writer_;
  /// By process and thread, as another process may get an ended thread's id.
  std::map<std::pair<int, int>, ThreadMemory> threads_;
  std::map<std::string, Id> handlers_;  ///< Their threads, by name.
  Walk walk_;
  /// Apart from the queue's facts, which are copied often.
  Facts command_lines_;
  Nanos flushed_at_ = 0;
};

}  // namespace pmp
