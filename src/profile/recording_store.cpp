#include "profile/recording_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

constexpr size_t kRecordingsKept = 10;

/// Oldest first.
std::vector<std::string> cached_recordings(const std::string& directory) {
  std::vector<std::string> paths;
  DIR* listing = opendir(directory.c_str());
  if (listing == nullptr) return paths;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (name.starts_with("run-") && name.ends_with(".pmp")) paths.push_back(fmt::format("{}/{}", directory, name));
  }
  closedir(listing);
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

RecordingStore::RecordingStore(const std::vector<std::string>& paths, bool keep) {
  for (const std::string& path : paths) copies_.emplace_back(path);
  if (!keep) return;
  const std::string directory = cache_directory("recordings");
  const std::vector<std::string> old = cached_recordings(directory);
  for (size_t i = 0; i + kRecordingsKept <= old.size(); ++i) unlink(old[i].c_str());
  const auto time = std::chrono::system_clock::now().time_since_epoch();
  const std::string path = fmt::format("{}/run-{:020}.pmp", directory, time.count());
  if (!directory.empty()) storage_->file = Fd(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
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
  const std::vector<std::string> paths = cached_recordings(cache_directory("recordings"));
  if (paths.empty()) fail("there is no recording yet; make one with pmp run, attach or remote, or name a file");
  return paths.back();
}

}  // namespace pmp
