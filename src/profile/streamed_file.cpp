#include "profile/streamed_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/output_file.h"

namespace pmp {

StreamedFile::StreamedFile(const std::string& path) : path_(path) {
  if (std::optional<Fd> inherited = inherited_output(path)) {
    fd_ = std::move(*inherited);
  } else {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      path_ = follow_links(path);
      draft_path_ = path_ + ".part";
    }
    fd_ = Fd(open((draft_path_.empty() ? path_ : draft_path_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  }
  if (!fd_) error_ = errno;
}

void StreamedFile::append(ByteView bytes) {
  if (error_ == 0 && !fd_.write_all(bytes)) error_ = errno;
}

std::optional<std::string> StreamedFile::finish() {
  if (error_ == 0 && !draft_path_.empty() && rename(draft_path_.c_str(), path_.c_str()) != 0) error_ = errno;
  // A reader that has seen enough, such as head, is no failure.
  if (error_ == 0 || error_ == EPIPE) return std::nullopt;
  return fmt::format("cannot write {}: {}", path_, errno_text(error_));
}

}  // namespace pmp
