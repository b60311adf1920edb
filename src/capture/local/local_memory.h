#pragma once

#include <memory>

#include "linux/proc_text.h"
#include "memory/memory_map.h"

namespace pmp {

/// Keeps the memory map of a local process current, with its files open, so that they outlast the process.
class LocalMemory {
 public:
  explicit LocalMemory(int pid) : pid_(pid) {}

  /// Null until the first refresh has succeeded.
  const std::shared_ptr<const MemoryMap>& map() const { return map_; }
  const std::shared_ptr<const CodeFile>& executable() const { return executable_; }

  /// New code can't run without page faults, so a thread that has had none needs no new map.
  void note_change() { stale_ = true; }
  /// Reads the map through a live thread if it may have changed, but not so often that it costs much.
  void refresh_if_stale(int tid);
  void refresh(int tid);

 private:
  std::shared_ptr<const CodeFile> open_file(int tid, const MemoryMap& map, const Mapping& mapping,
                                            const std::string& executable) const;

  int pid_;
  bool stale_ = true;
  Nanos not_before_ = 0;
  Bytes text_;
  std::shared_ptr<const MemoryMap> map_;
  std::shared_ptr<const CodeFile> executable_;
};

}  // namespace pmp
