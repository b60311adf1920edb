#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "profile/recording_format.h"
#include "profile/streamed_file.h"

namespace pmp {

/// Where a recording goes while it is made: to the user's cache, and to the files that were asked for.
/// A full disk loses nothing: what does not fit stays in memory for the report.
class RecordingStore {
 public:
  /// With `keep` false, nothing goes to the cache.
  RecordingStore(const std::vector<std::string>& paths, bool keep);

  /// `listener` gets all that is appended from now on, on the thread that appends it.
  void listen(std::function<void(ByteView)> listener) { listeners_.push_back(std::move(listener)); }
  void append(ByteView bytes);
  std::shared_ptr<const recording::Storage> storage() const { return storage_; }
  /// Puts the files in place, and gives one message for each that is incomplete.
  std::vector<std::string> finish();
  /// Why the cache has no complete copy, if it should have one and has not.
  const std::string& cache_problem() const { return cache_problem_; }

  /// The newest recording in the cache. Throws if there is none.
  static std::string last_path();

 private:
  std::shared_ptr<recording::Storage> storage_ = std::make_shared<recording::Storage>();
  std::string cache_problem_;
  std::vector<StreamedFile> copies_;
  std::vector<std::function<void(ByteView)>> listeners_;
};

}  // namespace pmp
