#pragma once

#include <memory>
#include <string>
#include <vector>

#include "profile/recording_format.h"

namespace pmp {

/// Where a recording goes while it is made: to the user's cache, and to the files that were asked for.
/// A full disk loses nothing: what does not fit stays in memory for the report.
class RecordingStore {
 public:
  /// With `keep` false, nothing goes to the cache.
  RecordingStore(const std::vector<std::string>& paths, bool keep);

  void append(ByteView bytes);
  std::shared_ptr<const recording::Storage> storage() const { return storage_; }
  /// Puts the files in place, and gives one message for each that is incomplete.
  std::vector<std::string> finish();
  /// Why the cache has no complete copy, if it should have one and has not.
  const std::string& cache_problem() const { return cache_problem_; }

  /// The newest recording in the cache. Throws if there is none.
  static std::string last_path();

 private:
  struct Copy {
    std::string path;
    /// An earlier file stays until this one is complete; a new one is written in place, so that it survives a kill.
    std::string draft_path;
    Fd fd;
    int error = 0;
  };

  std::shared_ptr<recording::Storage> storage_ = std::make_shared<recording::Storage>();
  std::string cache_problem_;
  std::vector<Copy> copies_;
};

}  // namespace pmp
