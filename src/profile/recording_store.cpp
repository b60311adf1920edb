#include "profile/recording_store.h"

#include <fcntl.h>

#include <cerrno>

#include "base/cache_series.h"
#include "base/error.h"

namespace pmp {
namespace {

CacheSeries cached_recordings() { return {"recordings", "run-"}; }

}  // namespace

RecordingStore::RecordingStore(const std::vector<std::string>& paths, bool keep) {
  for (const std::string& path : paths) copies_.emplace_back(path);
  if (!keep) return;
  const std::string path = cached_recordings().add(".pmp");
  if (!path.empty()) storage_->file = Fd(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!storage_->file) cache_problem_ = "there is no cache directory that can be written";
}

void RecordingStore::append(ByteView bytes) {
  if (storage_->file && storage_->rest.empty() && storage_->file.write_all(bytes)) {
    storage_->file_size += bytes.size();
  } else {
    if (storage_->file && storage_->rest.empty()) cache_problem_ = errno_text(errno);
    storage_->rest.append(bytes);
  }
  for (StreamedFile& copy : copies_) copy.append(bytes);
  for (const auto& listener : listeners_) listener(bytes);
}

std::vector<std::string> RecordingStore::finish() {
  std::vector<std::string> problems;
  for (StreamedFile& copy : copies_) {
    const std::optional<std::string> problem = copy.finish();
    if (!problem) continue;
    problems.push_back(fmt::format("{}; {}", *problem,
                                   cache_problem_.empty()
                                       ? "the run is in the cache, so pmp report -o FILE.pmp can still save it"
                                       : "free some space; what did fit can be opened"));
  }
  copies_.clear();
  return problems;
}

std::string RecordingStore::last_path() {
  const std::vector<std::string> paths = cached_recordings().paths(".pmp");
  if (paths.empty()) fail("there is no recording yet; make one with pmp run, attach or remote, or name a file");
  return paths.back();
}

}  // namespace pmp
