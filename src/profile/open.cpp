#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/units.h"
#include "profile/open.h"
#include "profile/recording_reader.h"

namespace pmp {

Profile open_recording(const std::string& path, Counts counts) {
  const std::string source = path == "-" ? "standard input" : path;
  const auto storage = std::make_shared<recording::Storage>();
  storage->file = Fd(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!storage->file) fail("cannot read {}: {}; give the path of a recording", path, errno_text(errno));
  // A recording in a file may have any size, as it is never in memory.
  if (storage->file.size() && storage->file.read_at(0, recording::kMagic.size()) == recording::kMagic) {
    storage->file_size = *storage->file.size();
    return read_recording(storage, source);
  }
  errno = EFBIG;
  const bool too_large = storage->file.size().value_or(0) > kLargestImport;
  std::optional<Bytes> bytes = too_large ? std::nullopt : storage->file.read_rest(kLargestImport);
  if (!bytes && errno != EFBIG) fail("cannot read {}: {}; give the path of a recording", source, errno_text(errno));
  if (!bytes) {
    fail("{} is larger than {}, the limit for imports and pipes; split it, and add the parts up with pmp merge", source,
         format_size(kLargestImport));
  }
  if (!bytes->starts_with(recording::kMagic)) return import_profile(*bytes, source, counts);
  storage->rest = std::move(*bytes);
  return read_recording(storage, source);
}

std::vector<Profile> open_recordings(const std::vector<std::string>& paths, Counts counts) {
  if (std::count(paths.begin(), paths.end(), "-") > 1)
    fail<UsageError>("standard input can be read only once; save one of the profiles in a file");
  std::vector<Profile> profiles;
  profiles.reserve(paths.size());
  for (const std::string& path : paths) profiles.push_back(open_recording(path, counts));
  return profiles;
}

}  // namespace pmp
